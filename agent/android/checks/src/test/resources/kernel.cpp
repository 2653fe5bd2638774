// What each number in the relay's system-call layer must equal. AbiTest puts the Kotlin values before this text, as
// Class_FIELD, and one called_as() for each function of Libc after it.
//
// The headers are Linux's and glibc's. Bionic takes its constants and kernel structures from the same Linux headers,
// and declares msghdr, mmsghdr, cmsghdr and linger with the same members. Its time_t is a long, as here.
#include <errno.h>
#include <netinet/in.h>
#include <stddef.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

#include <linux/errqueue.h>
#include <linux/net_tstamp.h>
#include <linux/sockios.h>
#include <linux/tcp.h>

#define SAME(kotlin, c) static_assert(int(kotlin) == int(c), #kotlin)
#define AT_LEAST(kotlin, c) static_assert(int(kotlin) >= int(c), #kotlin)
#define NOT_THE_KERNELS(kotlin) static_assert(kotlin > 0, #kotlin)

// Signatures. A kind is 'p' for a pointer, 'l' for a Long and 'i' for an Int, which libffi widens to a whole word.
template <class T> constexpr bool carries(char kind) {
  if (kind == 'p') return __is_pointer(T);
  if (!__is_integral(T)) return false;
  return kind == 'l' ? sizeof(T) == 8 : kind == 'i' && (sizeof(T) == 4 || sizeof(T) == sizeof(size_t));
}

template <class Result, class... Arguments> constexpr bool called_as(Result (*)(Arguments...), const char *kinds) {
  return carries<Result>(*kinds++) && (carries<Arguments>(*kinds++) && ...) && !*kinds;
}

// ioctl. All three processors pass a variadic pointer as they pass a declared one.
template <class Result, class... Arguments> constexpr bool called_as(Result (*)(Arguments..., ...), const char *kinds) {
  return called_as(static_cast<Result (*)(Arguments..., void *)>(nullptr), kinds);
}

// syscall, which the relay uses for sendto alone.
constexpr bool called_as(long (*)(long, ...), const char *kinds) {
  return carries<long>(kinds[1]) && kinds[0] == 'i' && __builtin_strcmp(kinds + 2, "ipiipi") == 0;
}
SAME(Abi_SYS_SENDTO, SYS_sendto);

// Words and time
static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "little-endian");
SAME(Abi_WORD, sizeof(void *));
SAME(Abi_WORD, sizeof(size_t));
SAME(Abi_WORD, sizeof(time_t));
SAME(Abi_WORD, offsetof(timespec, tv_nsec));
SAME(2 * Abi_WORD, sizeof(timespec));
SAME(4, sizeof(socklen_t));
SAME(Kernel_CLOCK_REALTIME, CLOCK_REALTIME);

// Memory
SAME(NativeMemory_READ_WRITE, PROT_READ | PROT_WRITE);
SAME(NativeMemory_PRIVATE_ANONYMOUS, MAP_PRIVATE | MAP_ANONYMOUS);
SAME(NativeMemory_MADV_DONTNEED, MADV_DONTNEED);
SAME(NativeMemory_MADV_NOHUGEPAGE, MADV_NOHUGEPAGE);

// epoll
SAME(0, offsetof(epoll_event, events));
SAME(Abi_EPOLL_DATA, offsetof(epoll_event, data));
SAME(Abi_EPOLL_EVENT_SIZE, sizeof(epoll_event));
SAME(Epoll_CLOEXEC, EPOLL_CLOEXEC);
SAME(Epoll_ADD, EPOLL_CTL_ADD);
SAME(Epoll_DELETE, EPOLL_CTL_DEL);
SAME(Kernel_NONBLOCK_CLOEXEC, EFD_NONBLOCK | EFD_CLOEXEC);
SAME(Ready_IN, EPOLLIN);
SAME(Ready_URGENT, EPOLLPRI);
SAME(Ready_OUT, EPOLLOUT);
SAME(Ready_ERROR, EPOLLERR);
SAME(Ready_HANG_UP, EPOLLHUP);
SAME(Ready_PEER_CLOSED, EPOLLRDHUP);
SAME(Ready_EDGE, EPOLLET);
NOT_THE_KERNELS(Epoll_CAPACITY);

// Messages
SAME(0, offsetof(iovec, iov_base));
SAME(Abi_WORD, offsetof(iovec, iov_len));
SAME(Abi_IOVEC_SIZE, sizeof(iovec));
SAME(0, offsetof(mmsghdr, msg_hdr.msg_name));
SAME(Abi_MSG_NAME_LENGTH, offsetof(msghdr, msg_namelen));
SAME(Abi_MSG_IOV, offsetof(msghdr, msg_iov));
SAME(Abi_MSG_IOV_LENGTH, offsetof(msghdr, msg_iovlen));
SAME(Abi_MSG_CONTROL, offsetof(msghdr, msg_control));
SAME(Abi_MSG_CONTROL_LENGTH, offsetof(msghdr, msg_controllen));
SAME(Abi_WORD, sizeof(msghdr::msg_iovlen));
SAME(Abi_WORD, sizeof(msghdr::msg_controllen));
SAME(Abi_MMSG_LENGTH, offsetof(mmsghdr, msg_len));
SAME(Abi_MMSG_SIZE, sizeof(mmsghdr));
SAME(Abi_WORD, sizeof(cmsghdr::cmsg_len));
SAME(Abi_WORD, CMSG_ALIGN(1));
SAME(Abi_CMSG_LEVEL, offsetof(cmsghdr, cmsg_level));
SAME(Abi_CMSG_TYPE, offsetof(cmsghdr, cmsg_type));
SAME(Abi_CMSG_DATA, CMSG_LEN(0));
SAME(Kernel_MSG_OOB, MSG_OOB);
SAME(Kernel_MSG_NOSIGNAL, MSG_NOSIGNAL);
SAME(Kernel_MSG_ERRQUEUE, MSG_ERRQUEUE);
SAME(SocketOption_TIMESTAMP_NS_number, SCM_TIMESTAMPNS);
AT_LEAST(Kernel_CONTROL_SIZE, CMSG_SPACE(sizeof(timespec)));
AT_LEAST(Inbox_CONTROL_SIZE, CMSG_SPACE(sizeof(timespec)) + 4 * CMSG_SPACE(sizeof(int)) +
                                 CMSG_SPACE(sizeof(sock_extended_err) + sizeof(sockaddr_in6)));
NOT_THE_KERNELS(Inbox_CAPACITY);
NOT_THE_KERNELS(Inbox_HEADROOM);
NOT_THE_KERNELS(Inbox_PAYLOAD_SIZE);

// The error queue
SAME(0, offsetof(sock_extended_err, ee_errno));
SAME(Abi_EE_ORIGIN, offsetof(sock_extended_err, ee_origin));
SAME(Abi_EE_TYPE, offsetof(sock_extended_err, ee_type));
SAME(Abi_EE_CODE, offsetof(sock_extended_err, ee_code));
SAME(Abi_EE_INFO, offsetof(sock_extended_err, ee_info));
SAME(Abi_EE_OFFENDER, sizeof(sock_extended_err));
SAME(SocketError_ORIGIN_LOCAL, SO_EE_ORIGIN_LOCAL);
SAME(SocketError_ORIGIN_ICMP6, SO_EE_ORIGIN_ICMP6);
SAME(Kernel_TIMESTAMPING_TX_ACK, SOF_TIMESTAMPING_TX_ACK);
SAME(Kernel_TIMESTAMPING_OPT_TSONLY, SOF_TIMESTAMPING_OPT_TSONLY);
NOT_THE_KERNELS(Kernel_BLANK_MESSAGES);

// Addresses
SAME(SocketAddress_AF_INET, AF_INET);
SAME(SocketAddress_AF_INET6, AF_INET6);
SAME(0, offsetof(sockaddr_in, sin_family));
SAME(0, offsetof(sockaddr_in6, sin6_family));
SAME(2, sizeof(sa_family_t));
SAME(Abi_SIN_PORT, offsetof(sockaddr_in, sin_port));
SAME(Abi_SIN_ADDR, offsetof(sockaddr_in, sin_addr));
SAME(Abi_SIN_ZERO, offsetof(sockaddr_in, sin_zero));
SAME(Abi_SIN_SIZE, sizeof(sockaddr_in));
SAME(Abi_SIN_PORT, offsetof(sockaddr_in6, sin6_port));
SAME(Abi_SIN6_FLOWINFO, offsetof(sockaddr_in6, sin6_flowinfo));
SAME(Abi_SIN6_ADDR, offsetof(sockaddr_in6, sin6_addr));
SAME(Abi_SIN6_SCOPE_ID, offsetof(sockaddr_in6, sin6_scope_id));
SAME(SocketAddress_SOCKET_ADDRESS_SIZE, sizeof(sockaddr_in6));

// Sockets
SAME(Kernel_SOCK_STREAM, SOCK_STREAM);
SAME(Kernel_SOCK_DGRAM, SOCK_DGRAM);
SAME(Kernel_SHUT_WR, SHUT_WR);
SAME(Kernel_SIOCOUTQ, SIOCOUTQ);
SAME(Kernel_FIONBIO, FIONBIO);
SAME(Kernel_NONBLOCK_CLOEXEC, SOCK_NONBLOCK | SOCK_CLOEXEC);
SAME(0, offsetof(linger, l_onoff));
SAME(Abi_LINGER_SECONDS, offsetof(linger, l_linger));
SAME(Abi_LINGER_SIZE, sizeof(linger));
SAME(Abi_TCPI_PROBES, offsetof(tcp_info, tcpi_probes));
SAME(Abi_TCPI_BACKOFF, offsetof(tcp_info, tcpi_backoff));
SAME(Abi_TCPI_OPTIONS, offsetof(tcp_info, tcpi_options));
SAME(Abi_TCPI_OPT_TIMESTAMPS, TCPI_OPT_TIMESTAMPS);
SAME(Abi_TCPI_SND_MSS, offsetof(tcp_info, tcpi_snd_mss));
SAME(Abi_TCPI_SACKED, offsetof(tcp_info, tcpi_sacked));
SAME(Abi_TCPI_LAST_DATA_RECV, offsetof(tcp_info, tcpi_last_data_recv));
SAME(Abi_TCPI_LAST_ACK_RECV, offsetof(tcp_info, tcpi_last_ack_recv));
SAME(Abi_TCPI_SND_CWND, offsetof(tcp_info, tcpi_snd_cwnd));
SAME(Abi_TCPI_ADVMSS, offsetof(tcp_info, tcpi_advmss));
SAME(Abi_TCPI_RTT, offsetof(tcp_info, tcpi_rtt));
SAME(Abi_TCPI_RCV_RTT, offsetof(tcp_info, tcpi_rcv_rtt));
SAME(Abi_TCPI_TOTAL_RETRANS, offsetof(tcp_info, tcpi_total_retrans));
SAME(1, sizeof(tcp_info::tcpi_probes));
SAME(4, sizeof(tcp_info::tcpi_rtt));
SAME(TcpInfo_SIZE, Abi_TCPI_TOTAL_RETRANS + sizeof(tcp_info::tcpi_total_retrans));
SAME(DatagramSocket_PMTUDISC_WANT, IP_PMTUDISC_WANT);
SAME(DatagramSocket_PMTUDISC_WANT, IPV6_PMTUDISC_WANT);
SAME(DatagramSocket_PMTUDISC_DO, IP_PMTUDISC_DO);
SAME(DatagramSocket_PMTUDISC_DO, IPV6_PMTUDISC_DO);
NOT_THE_KERNELS(DatagramSocket_BURST_BYTES);

// Socket options
SAME(SocketOption_ERROR_level, SOL_SOCKET);
SAME(SocketOption_ERROR_number, SO_ERROR);
SAME(SocketOption_BROADCAST_level, SOL_SOCKET);
SAME(SocketOption_BROADCAST_number, SO_BROADCAST);
SAME(SocketOption_RECEIVE_BUFFER_level, SOL_SOCKET);
SAME(SocketOption_RECEIVE_BUFFER_number, SO_RCVBUF);
SAME(SocketOption_KEEP_ALIVE_level, SOL_SOCKET);
SAME(SocketOption_KEEP_ALIVE_number, SO_KEEPALIVE);
SAME(SocketOption_LINGER_level, SOL_SOCKET);
SAME(SocketOption_LINGER_number, SO_LINGER);
SAME(SocketOption_TIMESTAMP_NS_level, SOL_SOCKET);
SAME(SocketOption_TIMESTAMP_NS_number, SO_TIMESTAMPNS);
SAME(SocketOption_TIMESTAMPING_level, SOL_SOCKET);
SAME(SocketOption_TIMESTAMPING_number, SO_TIMESTAMPING);
SAME(SocketOption_IP_TOS_level, SOL_IP);
SAME(SocketOption_IP_TOS_number, IP_TOS);
SAME(SocketOption_IP_TTL_level, SOL_IP);
SAME(SocketOption_IP_TTL_number, IP_TTL);
SAME(SocketOption_IP_MTU_DISCOVER_level, SOL_IP);
SAME(SocketOption_IP_MTU_DISCOVER_number, IP_MTU_DISCOVER);
SAME(SocketOption_IP_RECEIVE_ERRORS_level, SOL_IP);
SAME(SocketOption_IP_RECEIVE_ERRORS_number, IP_RECVERR);
SAME(SocketOption_IP_RECEIVE_TTL_level, SOL_IP);
SAME(SocketOption_IP_RECEIVE_TTL_number, IP_RECVTTL);
SAME(SocketOption_IP_RECEIVE_TOS_level, SOL_IP);
SAME(SocketOption_IP_RECEIVE_TOS_number, IP_RECVTOS);
SAME(SocketOption_IPV6_HOPS_level, SOL_IPV6);
SAME(SocketOption_IPV6_HOPS_number, IPV6_UNICAST_HOPS);
SAME(SocketOption_IPV6_MTU_DISCOVER_level, SOL_IPV6);
SAME(SocketOption_IPV6_MTU_DISCOVER_number, IPV6_MTU_DISCOVER);
SAME(SocketOption_IPV6_RECEIVE_ERRORS_level, SOL_IPV6);
SAME(SocketOption_IPV6_RECEIVE_ERRORS_number, IPV6_RECVERR);
SAME(SocketOption_IPV6_ONLY_level, SOL_IPV6);
SAME(SocketOption_IPV6_ONLY_number, IPV6_V6ONLY);
SAME(SocketOption_IPV6_RECEIVE_HOP_LIMIT_level, SOL_IPV6);
SAME(SocketOption_IPV6_RECEIVE_HOP_LIMIT_number, IPV6_RECVHOPLIMIT);
SAME(SocketOption_IPV6_HOP_LIMIT_level, SOL_IPV6);
SAME(SocketOption_IPV6_HOP_LIMIT_number, IPV6_HOPLIMIT);
SAME(SocketOption_IPV6_RECEIVE_TRAFFIC_CLASS_level, SOL_IPV6);
SAME(SocketOption_IPV6_RECEIVE_TRAFFIC_CLASS_number, IPV6_RECVTCLASS);
SAME(SocketOption_IPV6_TRAFFIC_CLASS_level, SOL_IPV6);
SAME(SocketOption_IPV6_TRAFFIC_CLASS_number, IPV6_TCLASS);
SAME(SocketOption_TCP_NO_DELAY_level, IPPROTO_TCP);
SAME(SocketOption_TCP_NO_DELAY_number, TCP_NODELAY);
SAME(SocketOption_TCP_KEEP_IDLE_level, IPPROTO_TCP);
SAME(SocketOption_TCP_KEEP_IDLE_number, TCP_KEEPIDLE);
SAME(SocketOption_TCP_KEEP_INTERVAL_level, IPPROTO_TCP);
SAME(SocketOption_TCP_KEEP_INTERVAL_number, TCP_KEEPINTVL);
SAME(SocketOption_TCP_KEEP_COUNT_level, IPPROTO_TCP);
SAME(SocketOption_TCP_KEEP_COUNT_number, TCP_KEEPCNT);
SAME(SocketOption_TCP_SYN_COUNT_level, IPPROTO_TCP);
SAME(SocketOption_TCP_SYN_COUNT_number, TCP_SYNCNT);
SAME(SocketOption_TCP_INFO_level, IPPROTO_TCP);
SAME(SocketOption_TCP_INFO_number, TCP_INFO);

// Errors
SAME(Errno_EPERM, EPERM);
SAME(Errno_EINTR, EINTR);
SAME(Errno_EAGAIN, EAGAIN);
SAME(Errno_EACCES, EACCES);
SAME(Errno_EMFILE, EMFILE);
SAME(Errno_EPIPE, EPIPE);
SAME(Errno_EMSGSIZE, EMSGSIZE);
SAME(Errno_EAFNOSUPPORT, EAFNOSUPPORT);
SAME(Errno_ENETUNREACH, ENETUNREACH);
SAME(Errno_ECONNABORTED, ECONNABORTED);
SAME(Errno_ECONNRESET, ECONNRESET);
SAME(Errno_ENOBUFS, ENOBUFS);
SAME(Errno_ETIMEDOUT, ETIMEDOUT);
SAME(Errno_ECONNREFUSED, ECONNREFUSED);
SAME(Errno_EHOSTDOWN, EHOSTDOWN);
SAME(Errno_EHOSTUNREACH, EHOSTUNREACH);
SAME(Errno_EINPROGRESS, EINPROGRESS);
