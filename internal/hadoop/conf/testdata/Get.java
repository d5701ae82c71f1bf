import java.io.File;
import java.net.URL;
import java.net.URLClassLoader;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.hdfs.HdfsConfiguration;

/** For each pair of arguments DIRECTORY KEY, prints the value that Hadoop reads, in UTF-8. */
public class Get {
  public static void main(String[] args) throws Exception {
    HdfsConfiguration.init(); // registers the deprecated names of HDFS
    for (int i = 0; i < args.length; i += 2) {
      Configuration conf = new Configuration(false);
      conf.setClassLoader(new URLClassLoader(new URL[] {new File(args[i]).toURI().toURL()}));
      for (String part : new String[] {"core", "hdfs", "yarn"}) {
        conf.addResource(part + "-default.xml");
        conf.addResource(part + "-site.xml");
      }
      System.out.write((conf.getTrimmed(args[i + 1]) + "\n").getBytes("UTF-8"));
    }
    System.out.flush();
  }
}
