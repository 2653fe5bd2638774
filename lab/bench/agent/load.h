// What the load generator's client and server agree on.
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <err.h>
#include <netinet/tcp.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <time.h>
#include <unistd.h>

enum {
    SOURCE_PORT = 5001, // Sends until the client closes.
    SINK_PORT = 5002,   // Reads to the end, then closes.
    PACED_PORT = 5003,  // TCP and UDP. Answers each "BYTES MICROSECONDS COUNT" with that many messages at that pace.
    ECHO_PORT = 5004,
    GREET_PORT = 5005, // Sends one byte and closes first, so that no client port is held in TIME-WAIT.
    CHUNK = 1 << 20,
};

static inline int64_t now_ns(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000LL + time.tv_nsec;
}

static inline struct sockaddr_in endpoint(const char *address, int port) {
    struct sockaddr_in result = {.sin_family = AF_INET, .sin_port = htons(port)};
    if (inet_pton(AF_INET, address, &result.sin_addr) != 1) errx(2, "not an IPv4 address: %s", address);
    return result;
}

// Neither end copies bulk data, which leaves the processors to the relay under test.
static inline int make_payload(void) {
    static char bytes[CHUNK];
    memset(bytes, 'x', sizeof bytes);
    int file = memfd_create("payload", 0);
    if (write(file, bytes, sizeof bytes) != sizeof bytes) err(1, "payload");
    return file;
}

static inline ssize_t send_payload(int socket, int payload) {
    return sendfile(socket, payload, &(off_t){0}, CHUNK);
}

static inline ssize_t discard(int socket) {
    static char unused[CHUNK];
    return recv(socket, unused, sizeof unused, MSG_TRUNC);
}
