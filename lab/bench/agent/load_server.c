// Usage: load_server ADDRESS. Prints a line once it listens on the ports of load.h.
#include "load.h"
#include <sys/epoll.h>

static const char *address;
static int payload;

static int listen_on(int type, int port) {
    struct sockaddr_in local = endpoint(address, port);
    int listener = socket(AF_INET, type, 0);
    setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    if (bind(listener, (struct sockaddr *)&local, sizeof local) < 0) err(1, "port %d", port);
    if (type == SOCK_STREAM) {
        setsockopt(listener, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
        if (listen(listener, 4096) < 0) err(1, "port %d", port);
    }
    return listener;
}

static void spawn(void *(*job)(void *), int socket) {
    pthread_t thread;
    if (pthread_create(&thread, NULL, job, (void *)(intptr_t)socket) != 0) errx(1, "cannot start a thread");
    pthread_detach(thread);
}

static void *source(void *argument) {
    int socket = (intptr_t)argument;
    while (send_payload(socket, payload) > 0) {}
    close(socket);
    return NULL;
}

static void *sink(void *argument) {
    int socket = (intptr_t)argument;
    while (discard(socket) > 0) {}
    close(socket);
    return NULL;
}

// Returns whether the client may ask for more.
static int answer_paced(int socket) {
    static const char message[CHUNK];
    char request[64] = {0};
    struct sockaddr_in client;
    socklen_t length = sizeof client; // Becomes 0 on a TCP socket.
    long bytes, microseconds, count;
    if (recvfrom(socket, request, sizeof request - 1, 0, (struct sockaddr *)&client, &length) <= 0) return 0;
    if (sscanf(request, "%ld %ld %ld", &bytes, &microseconds, &count) != 3 || bytes < 0 || bytes > CHUNK) return 0;
    for (int64_t due = now_ns(); count-- > 0; due += microseconds * 1000) {
        clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &(struct timespec){due / 1000000000, due % 1000000000}, NULL);
        if (sendto(socket, message, bytes, 0, length ? (struct sockaddr *)&client : NULL, length) < 0) return 0;
    }
    return 1;
}

static void *paced_stream(void *argument) {
    while (answer_paced((intptr_t)argument)) {}
    close((intptr_t)argument);
    return NULL;
}

static void *paced_datagrams(void *argument) {
    for (;;) answer_paced((intptr_t)argument);
    return NULL;
}

static void watch(int poller, int socket) {
    struct epoll_event event = {.events = EPOLLIN, .data.fd = socket};
    if (epoll_ctl(poller, EPOLL_CTL_ADD, socket, &event) < 0) err(1, "epoll");
}

static void echo_once(int socket) {
    char bytes[4096];
    ssize_t size = recv(socket, bytes, sizeof bytes, 0);
    if (size <= 0 || send(socket, bytes, size, 0) != size) close(socket);
}

static void greet(int socket) {
    send(socket, "!", 1, 0);
    close(socket);
}

int main(int count, char **arguments) {
    if (count != 2) errx(2, "usage: load_server ADDRESS");
    address = arguments[1];
    signal(SIGPIPE, SIG_IGN);
    payload = make_payload();

    int poller = epoll_create1(0);
    int sources = listen_on(SOCK_STREAM, SOURCE_PORT), sinks = listen_on(SOCK_STREAM, SINK_PORT);
    int paced = listen_on(SOCK_STREAM, PACED_PORT), echoes = listen_on(SOCK_STREAM, ECHO_PORT);
    int greetings = listen_on(SOCK_STREAM, GREET_PORT);
    watch(poller, sources);
    watch(poller, sinks);
    watch(poller, paced);
    watch(poller, echoes);
    watch(poller, greetings);
    spawn(paced_datagrams, listen_on(SOCK_DGRAM, PACED_PORT));
    puts("ready");
    fflush(stdout);

    for (;;) {
        struct epoll_event event;
        if (epoll_wait(poller, &event, 1, -1) != 1) continue;
        int ready = event.data.fd;
        if (ready == sources) spawn(source, accept(ready, NULL, NULL));
        else if (ready == sinks) spawn(sink, accept(ready, NULL, NULL));
        else if (ready == paced) spawn(paced_stream, accept(ready, NULL, NULL));
        else if (ready == echoes) watch(poller, accept(ready, NULL, NULL));
        else if (ready == greetings) greet(accept(ready, NULL, NULL));
        else echo_once(ready);
    }
}
