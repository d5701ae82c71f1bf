import io.aeron.Aeron;
import io.aeron.Publication;
import io.aeron.Subscription;
import io.aeron.driver.MediaDriver;
import io.aeron.driver.ThreadingMode;
import java.util.TreeSet;
import org.agrona.ExpandableArrayBuffer;
import org.agrona.concurrent.SleepingMillisIdleStrategy;

/** Sends numbered messages to the next member, and counts those of the one before. Arguments: OWN NEXT COUNT. */
public class Ring {
  static final int STREAM = 1;
  /** Time to answer the next member's requests for lost packets before leaving. */
  static final int LINGER_MS = 2000;

  static int received;

  public static void main(String[] args) throws InterruptedException {
    String own = args[0], next = args[1];
    int count = Integer.parseInt(args[2]);
    var settings = new MediaDriver.Context()
        .aeronDirectoryName("aeron") // in the container's folder, where no other copy looks
        .threadingMode(ThreadingMode.SHARED)
        .sharedIdleStrategy(new SleepingMillisIdleStrategy(1))
        .publicationTermBufferLength(64 * 1024);
    try (var driver = MediaDriver.launch(settings);
        var aeron = Aeron.connect(new Aeron.Context().aeronDirectoryName(driver.aeronDirectoryName()))) {
      Subscription in = aeron.addSubscription("aeron:udp?endpoint=" + own, STREAM);
      Publication out = aeron.addPublication("aeron:udp?endpoint=" + next, STREAM);
      System.out.println("listening on " + own + ", sending to " + next);

      var message = new ExpandableArrayBuffer();
      int length = message.putStringAscii(0, own);
      var senders = new TreeSet<String>();
      for (int sent = 0; sent < count || received < count; ) {
        boolean offered = sent < count && out.offer(message, 0, length) > 0;
        sent += offered ? 1 : 0;
        int polled = in.poll((buffer, offset, size, header) -> {
          senders.add(buffer.getStringAscii(offset));
          received++;
        }, 100);
        if (!offered && polled == 0) {
          Thread.sleep(1);
        }
      }
      System.out.println("received " + received + " messages from " + String.join(", ", senders));
      Thread.sleep(LINGER_MS);
    }
  }
}
