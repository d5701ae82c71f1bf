import java.io.*;
import java.nio.file.*;
import java.util.*;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.security.UserGroupInformation;
import org.apache.hadoop.yarn.api.records.*;
import org.apache.hadoop.yarn.client.cli.LogsCLI;
import org.apache.hadoop.yarn.conf.YarnConfiguration;
import org.apache.hadoop.yarn.logaggregation.AggregatedLogFormat.*;
import org.apache.hadoop.yarn.logaggregation.filecontroller.*;

/**
 * Aggregates made-up logs with Hadoop's own writers, and saves what `yarn logs` prints for them.
 *
 * <p>usage: WriteLogs ROOT-URI OUTPUT-DIR LARGEST-LOG-SIZE CASE...
 *
 * <p>A case is FORMAT-CODEC or FORMAT-CODEC-rolled. Its logs go under ROOT-URI/CASE, and the
 * output to OUTPUT-DIR/CASE.txt. The folders beside this file were written so, with a size of 3000.
 */
public class WriteLogs {
  static final ApplicationId APP = ApplicationId.newInstance(1700000000000L, 10042);

  public static void main(String[] args) throws Exception {
    for (String name : Arrays.copyOfRange(args, 3, args.length)) {
      String[] parts = name.split("-");
      Configuration conf = new YarnConfiguration();
      conf.set("yarn.log-aggregation-enable", "true");
      conf.set("yarn.nodemanager.remote-app-log-dir", args[0] + "/" + name);
      conf.set("yarn.log-aggregation.file-formats", parts[0]);
      conf.set("yarn.log-aggregation.file-controller.IFile.class",
          "org.apache.hadoop.yarn.logaggregation.filecontroller.ifile.LogAggregationIndexedFileController");
      conf.set("yarn.nodemanager.log-aggregation.compression-type", parts[1]);
      for (int node = 1; node <= 2; node++) {
        aggregate(conf, node, parts.length > 2, Integer.parseInt(args[2]));
      }
      print(conf, new File(args[1], name + ".txt"));
    }
    System.exit(0);
  }

  static void aggregate(Configuration conf, int node, boolean rolled, int largest) throws Exception {
    UserGroupInformation user = UserGroupInformation.getCurrentUser();
    NodeId id = NodeId.newInstance("node_" + node + ".example", 8041);
    LogAggregationFileController writer = new LogAggregationFileControllerFactory(conf).getFileControllerForWrite();
    org.apache.hadoop.fs.Path file = writer.getRemoteNodeLogFileForApp(APP, user.getShortUserName(), id);
    file.getFileSystem(conf).mkdirs(file.getParent());
    Map<ApplicationAccessType, String> acls = new HashMap<>();
    acls.put(ApplicationAccessType.VIEW_APP, "alice");
    LogAggregationFileControllerContext context = new LogAggregationFileControllerContext(
        file, file.suffix(".tmp"), rolled, rolled ? 3600 : -1, APP, acls, id, user);
    for (int cycle = 1; cycle <= (rolled ? 2 : 1); cycle++) {
      Path local = Files.createTempDirectory("logs");
      writer.initializeWriter(context);
      for (int number = 10 * node; number < 10 * node + 2; number++) {
        ContainerId container = ContainerId.newContainerId(ApplicationAttemptId.newInstance(APP, 1), number);
        Path dir = Files.createDirectories(local.resolve(APP + "/" + container));
        byte[] noise = new byte[number == 10 ? largest : 200];
        new Random(100 * number + cycle).nextBytes(noise);
        Files.write(dir.resolve("binary"), noise);
        Files.write(dir.resolve("stdout"), ("cycle " + cycle + " of " + number + "\nEnd of LogType:stdout\n").getBytes("UTF-8"));
        Files.write(dir.resolve("stderr"), new byte[0]);
        Files.write(dir.resolve("na\u00efve \u65e5\ud83d\ude00.log"), "no newline".getBytes("UTF-8"));
        writer.write(new LogKey(container), new LogValue(Arrays.asList(local.toString()), container, user.getShortUserName()));
      }
      context.setUploadedLogsInThisCycle(true);
      context.setLogUploadTimeStamp(System.currentTimeMillis());
      writer.postWrite(context);
      writer.closeWriter();
      org.apache.hadoop.fs.FileUtil.fullyDelete(local.toFile());
    }
  }

  static void print(Configuration conf, File output) throws Exception {
    try (PrintStream out = new PrintStream(new BufferedOutputStream(new FileOutputStream(output)), false, "UTF-8")) {
      System.setOut(out);
      // No ResourceManager knows the application, and none need be waited for.
      conf.set("yarn.resourcemanager.connect.max-wait.ms", "1");
      conf.set("yarn.resourcemanager.connect.retry-interval.ms", "1");
      conf.set("ipc.client.connect.max.retries", "0");
      try {
        Class.forName("org.apache.hadoop.yarn.webapp.util.WebServiceClient")
            .getMethod("initialize", Configuration.class).invoke(null, conf);
      } catch (ClassNotFoundException olderRelease) {
        // Its LogsCLI makes a client by itself.
      }
      LogsCLI cli = new LogsCLI();
      cli.setConf(conf);
      String owner = UserGroupInformation.getCurrentUser().getShortUserName();
      if (cli.run(new String[] {"-applicationId", APP.toString(), "-appOwner", owner}) != 0) {
        throw new IOException("yarn logs failed");
      }
    }
  }
}
