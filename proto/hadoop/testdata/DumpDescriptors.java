import java.util.ArrayDeque;
import java.util.Base64;
import java.util.Collection;
import java.util.Deque;
import java.util.HashSet;
import java.util.Set;

/**
 * Prints, in base64 and one to a line, the file descriptor of each generated protobuf class named
 * on the command line and of all that those import. It uses reflection because Hadoop shades protobuf.
 */
public class DumpDescriptors {
  public static void main(String[] classNames) throws Exception {
    Deque<Object> queue = new ArrayDeque<>();
    for (String name : classNames) {
      queue.add(Class.forName(name).getMethod("getDescriptor").invoke(null));
    }
    Set<Object> printed = new HashSet<>();
    while (!queue.isEmpty()) {
      Object file = queue.remove();
      if (printed.add(file)) {
        System.out.println(Base64.getEncoder().encodeToString((byte[]) get(file, "toProto", "toByteArray")));
        queue.addAll((Collection<?>) get(file, "getDependencies"));
      }
    }
  }

  private static Object get(Object value, String... getters) throws Exception {
    for (String getter : getters) {
      value = value.getClass().getMethod(getter).invoke(value);
    }
    return value;
  }
}
