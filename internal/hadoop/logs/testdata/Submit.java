import java.nio.ByteBuffer;
import java.util.*;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.io.DataOutputBuffer;
import org.apache.hadoop.security.Credentials;
import org.apache.hadoop.yarn.api.records.*;
import org.apache.hadoop.yarn.client.api.YarnClient;
import org.apache.hadoop.yarn.conf.YarnConfiguration;

/** Submits an application whose only container runs a shell command, and prints its id, the container's, and its node. */
public class Submit {
  public static void main(String[] args) throws Exception {
    Configuration conf = new YarnConfiguration();
    YarnClient yarn = YarnClient.createYarnClient();
    yarn.init(conf);
    yarn.start();
    Credentials credentials = new Credentials();
    FileSystem.get(conf).addDelegationTokens("yarn", credentials);
    DataOutputBuffer tokens = new DataOutputBuffer();
    credentials.writeTokenStorageToStream(tokens);

    ApplicationSubmissionContext app = yarn.createApplication().getApplicationSubmissionContext();
    app.setApplicationName("logs-test");
    app.setMaxAppAttempts(1);
    app.setResource(Resource.newInstance(128, 1));
    app.setAMContainerSpec(ContainerLaunchContext.newInstance(null, null, Arrays.asList(args), null,
        ByteBuffer.wrap(tokens.getData(), 0, tokens.getLength()),
        Collections.singletonMap(ApplicationAccessType.VIEW_APP, "alice")));
    ApplicationId id = yarn.submitApplication(app);
    for (;; Thread.sleep(100)) {
      for (ApplicationAttemptReport attempt : yarn.getApplicationAttempts(id)) {
        if (attempt.getAMContainerId() != null) {
          ContainerReport container = yarn.getContainerReport(attempt.getAMContainerId());
          System.out.println(id + " " + container.getContainerId() + " " + container.getAssignedNode());
          System.exit(0);
        }
      }
    }
  }
}
