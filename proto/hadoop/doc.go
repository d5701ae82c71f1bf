// Package hadooppb holds the part of Hadoop's wire messages that yarnctl uses.
//
// Messages and enums carry Hadoop's names without the suffix "Proto", and fields
// carry Hadoop's names and numbers; a test compares them with the real jars.
// They live in a proto package of their own because the HDFS library registers
// Hadoop's. All are proto2: an absent field differs from a zero one, and servers
// often test for presence.
package hadooppb
