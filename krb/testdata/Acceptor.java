import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.util.Base64;
import org.ietf.jgss.GSSContext;
import org.ietf.jgss.GSSCredential;
import org.ietf.jgss.GSSManager;
import org.ietf.jgss.MessageProp;

/**
 * The JDK's GSS acceptor, which Hadoop's servers use, behind a line protocol. "accept TOKEN" starts a
 * context and answers with the client's name and the reply; "echo TOKEN" unwraps and wraps again.
 */
public class Acceptor {
  public static void main(String[] args) throws Exception {
    BufferedReader in = new BufferedReader(new InputStreamReader(System.in));
    GSSContext context = null;
    for (String line; (line = in.readLine()) != null; ) {
      String[] words = line.split(" ");
      byte[] token = Base64.getDecoder().decode(words[1]);
      if (words[0].equals("accept")) {
        context = GSSManager.getInstance().createContext((GSSCredential) null);
        token = context.acceptSecContext(token, 0, token.length);
      } else {
        MessageProp seen = new MessageProp(false);
        byte[] message = context.unwrap(token, 0, token.length, seen);
        if (seen.isDuplicateToken() || seen.isGapToken() || seen.isOldToken() || seen.isUnseqToken()) {
          throw new IllegalStateException("wrong sequence number");
        }
        token = context.wrap(message, 0, message.length, new MessageProp(seen.getPrivacy()));
      }
      System.out.println(context.getSrcName() + " " + Base64.getEncoder().encodeToString(token));
    }
  }
}
