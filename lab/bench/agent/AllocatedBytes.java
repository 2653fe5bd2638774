import com.sun.management.ThreadMXBean;
import com.sun.tools.attach.VirtualMachine;
import java.lang.management.ManagementFactory;
import java.util.Arrays;
import javax.management.remote.JMXConnectorFactory;
import javax.management.remote.JMXServiceURL;

/** Given an agent's process id and a thread's name, prints how many bytes that thread has allocated. */
public final class AllocatedBytes {
    public static void main(String[] arguments) throws Exception {
        var agent = VirtualMachine.attach(arguments[0]);
        try (var connector = JMXConnectorFactory.connect(new JMXServiceURL(agent.startLocalManagementAgent()))) {
            var beans = connector.getMBeanServerConnection();
            var threads = ManagementFactory.getPlatformMXBean(beans, ThreadMXBean.class);
            var thread = Arrays.stream(threads.getThreadInfo(threads.getAllThreadIds()))
                .filter(each -> each != null && each.getThreadName().equals(arguments[1]))
                .findFirst()
                .orElseThrow();
            System.out.println(threads.getThreadAllocatedBytes(thread.getThreadId()));
        } finally {
            agent.detach();
        }
    }
}
