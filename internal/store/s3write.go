package store

import (
	"context"
	"errors"
	"io"
	"os"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
)

const (
	// partSize is what a retry has to send again.
	partSize = 64 << 20
	// maxParts is S3's limit.
	maxParts = 10000
)

// parts returns a function that gives the next piece of the content, which is empty at the end. Each piece can be
// read again, as signing and retries need, and none is held in memory: an agent has little.
func parts(content io.Reader) (next func() (*io.SectionReader, error), size int64, done func()) {
	if file, ok := content.(*io.SectionReader); ok {
		var offset int64
		size = max(partSize, file.Size()/maxParts+1)
		return func() (*io.SectionReader, error) {
			part := io.NewSectionReader(file, offset, min(size, file.Size()-offset))
			offset += part.Size()
			return part, nil
		}, size, func() {}
	}
	spool, err := os.CreateTemp("", "yarnctl")
	if err == nil {
		err = os.Remove(spool.Name())
	}
	return func() (*io.SectionReader, error) {
		if err != nil {
			return nil, err
		}
		n, err := io.Copy(io.NewOffsetWriter(spool, 0), io.LimitReader(content, partSize))
		return io.NewSectionReader(spool, 0, n), err
	}, partSize, func() { _ = spool.Close() }
}

func (b *bucket) write(ctx context.Context, name string, content io.Reader) error {
	next, full, done := parts(content)
	defer done()
	part, err := next()
	if err != nil {
		return err
	}
	if part.Size() < full {
		_, err := b.client.PutObject(ctx, &s3.PutObjectInput{Bucket: &b.name, Key: keyOf(name), Body: part, ContentLength: new(part.Size())})
		return b.explain(name, err)
	}
	upload, err := b.client.CreateMultipartUpload(ctx, &s3.CreateMultipartUploadInput{Bucket: &b.name, Key: keyOf(name)})
	if err != nil {
		return b.explain(name, err)
	}
	if err = b.sendParts(ctx, name, upload.UploadId, part, next); err != nil {
		// The parts would be billed for ever.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), tidyWithin)
		defer cancel()
		_, _ = b.client.AbortMultipartUpload(ctx, &s3.AbortMultipartUploadInput{Bucket: &b.name, Key: keyOf(name), UploadId: upload.UploadId})
	}
	return b.explain(name, err)
}

func (b *bucket) sendParts(ctx context.Context, name string, id *string, part *io.SectionReader, next func() (*io.SectionReader, error)) error {
	var sent []types.CompletedPart
	for part.Size() > 0 {
		if len(sent) == maxParts {
			return errors.New("a stream to S3 can be at most 625 GiB; save it to a file first")
		}
		number := new(int32(len(sent) + 1))
		response, err := b.client.UploadPart(ctx, &s3.UploadPartInput{
			Bucket: &b.name, Key: keyOf(name), UploadId: id, PartNumber: number, Body: part, ContentLength: new(part.Size()),
		})
		if err != nil {
			return err
		}
		sent = append(sent, types.CompletedPart{PartNumber: number, ETag: response.ETag})
		if part, err = next(); err != nil {
			return err
		}
	}
	_, err := b.client.CompleteMultipartUpload(ctx, &s3.CompleteMultipartUploadInput{
		Bucket: &b.name, Key: keyOf(name), UploadId: id, MultipartUpload: &types.CompletedMultipartUpload{Parts: sent},
	})
	return err
}
