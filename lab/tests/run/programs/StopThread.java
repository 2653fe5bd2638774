import java.nio.file.Files;
import java.nio.file.Path;

/** A Java agent that kills one thread of the JVM once a file exists. Its argument is THREAD,FILE. */
public class StopThread {
  @SuppressWarnings("deprecation")
  public static void premain(String argument) {
    String[] parts = argument.split(",", 2);
    Thread killer = new Thread(() -> {
      while (!Files.exists(Path.of(parts[1]))) java.util.concurrent.locks.LockSupport.parkNanos(10_000_000);
      for (Thread thread : Thread.getAllStackTraces().keySet()) {
        if (thread.getName().equals(parts[0])) thread.stop();
      }
    });
    killer.setDaemon(true);
    killer.start();
  }
}
