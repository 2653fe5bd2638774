// Usage: load_client ADDRESS. Prints its process id, then runs one job for each line "JOB SECONDS" of its input,
// so that the relay around it stays warm. Each job is answered with "AMOUNT SECONDS LONGEST_PAUSE_SECONDS".
#include "load.h"
#include <errno.h>
#include <fcntl.h>
#include <linux/sockios.h>
#include <poll.h>
#include <sys/ioctl.h>

enum { MAX_SAMPLES = 1 << 20, HELD = 1000, CHURNERS = 4, VIDEO_BYTES = 1400, VIDEO_MICROSECONDS = 2240, HURRY = 20 };

struct job {
    int64_t deadline, last_progress, longest_pause;
    double amount;
};

static const char *address;
static int payload;
static int64_t samples[MAX_SAMPLES];

// Notes that the job has moved, or has waited in vain. Returns whether it has time left.
static int progress(struct job *job) {
    int64_t now = now_ns();
    if (now - job->last_progress > job->longest_pause) job->longest_pause = now - job->last_progress;
    job->last_progress = now;
    return now < job->deadline;
}

static int open_to(int type, int port) {
    struct sockaddr_in server = endpoint(address, port);
    int client = socket(AF_INET, type, 0);
    struct timeval patience = {.tv_sec = 5};
    setsockopt(client, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
    setsockopt(client, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
    if (connect(client, (struct sockaddr *)&server, sizeof server) < 0) err(1, "connecting to port %d", port);
    return client;
}

// A wait that times out is a pause, which is reported. Any other failure ends the run.
static ssize_t moved(ssize_t result, const char *what) {
    if (result < 0 && errno != EAGAIN) err(1, "%s", what);
    return result < 0 ? 0 : result;
}

static void reset(int socket) {
    setsockopt(socket, SOL_SOCKET, SO_LINGER, &(struct linger){1, 0}, sizeof(struct linger));
    close(socket);
}

static void download(struct job *job) {
    int socket = open_to(SOCK_STREAM, SOURCE_PORT);
    do job->amount += moved(discard(socket), "download");
    while (progress(job));
    reset(socket);
}

static int ready(int socket, short event, int milliseconds) {
    return poll(&(struct pollfd){.fd = socket, .events = event}, 1, milliseconds) == 1;
}

// The server closes once it has read everything, so bytes that the relay still holds are waited for.
static void upload_on(int socket, struct job *job) {
    fcntl(socket, F_SETFL, O_NONBLOCK);
    do {
        if (ready(socket, POLLOUT, 1000)) job->amount += moved(send_payload(socket, payload), "upload");
    } while (progress(job));
    shutdown(socket, SHUT_WR);
    if (ready(socket, POLLIN, 1000)) moved(discard(socket), "upload");
    int unsent = 0;
    ioctl(socket, SIOCOUTQ, &unsent);
    job->amount -= unsent;
    reset(socket);
}

static void upload(struct job *job) {
    upload_on(open_to(SOCK_STREAM, SINK_PORT), job);
}

// With so little in flight, even a relay that stalls on a plain upload can be compared. The kernel doubles the size.
static void gentle_upload(struct job *job) {
    int socket = open_to(SOCK_STREAM, SINK_PORT);
    setsockopt(socket, SOL_SOCKET, SO_SNDBUF, &(int){32 << 10}, sizeof(int));
    upload_on(socket, job);
}

static int ascending(const void *a, const void *b) {
    return (*(const int64_t *)a > *(const int64_t *)b) - (*(const int64_t *)a < *(const int64_t *)b);
}

// The amount is the median of what `sample` returns. Between samples the relay goes to sleep, as on a phone.
static void take_median(struct job *job, int64_t (*sample)(int), int argument) {
    size_t count = 0;
    do {
        samples[count++] = sample(argument);
        usleep(1000);
    } while (progress(job) && count < MAX_SAMPLES);
    qsort(samples, count, sizeof *samples, ascending);
    job->amount = samples[count / 2];
}

// Returns how long the connection took to open.
static int64_t be_greeted(int port) {
    int64_t began = now_ns();
    int socket = open_to(SOCK_STREAM, port);
    int64_t elapsed = now_ns() - began;
    while (moved(discard(socket), "greeting") > 0) {}
    close(socket);
    return elapsed;
}

static int64_t exchange(int socket) {
    char bytes[64] = {0};
    int64_t began = now_ns();
    if (send(socket, bytes, sizeof bytes, 0) < 0) err(1, "echo");
    if (recv(socket, bytes, sizeof bytes, MSG_WAITALL) != sizeof bytes) errx(1, "no echo came back");
    return now_ns() - began;
}

static void connects(struct job *job) {
    take_median(job, be_greeted, GREET_PORT);
}

static void echoes(struct job *job) {
    int socket = open_to(SOCK_STREAM, ECHO_PORT);
    take_median(job, exchange, socket);
    close(socket);
}

static void *churner(void *argument) {
    struct job *job = argument;
    do {
        be_greeted(GREET_PORT);
        job->amount++;
    } while (progress(job));
    return NULL;
}

static void churn(struct job *job) {
    pthread_t threads[CHURNERS];
    struct job shares[CHURNERS];
    for (int i = 0; i < CHURNERS; i++) {
        shares[i] = *job;
        if (pthread_create(&threads[i], NULL, churner, &shares[i]) != 0) errx(1, "cannot start a thread");
    }
    for (int i = 0; i < CHURNERS; i++) {
        pthread_join(threads[i], NULL);
        job->amount += shares[i].amount;
        if (shares[i].longest_pause > job->longest_pause) job->longest_pause = shares[i].longest_pause;
    }
    job->last_progress = now_ns();
}

// Each connection carries one message, and stays open until this program ends.
static void hold(struct job *job) {
    for (; job->amount < HELD; job->amount++) {
        exchange(open_to(SOCK_STREAM, ECHO_PORT));
        progress(job);
    }
}

// Like a player, it asks for one piece after another on a socket that stays open.
static void video(struct job *job, int type, int microseconds) {
    static int stream, datagrams;
    int *kept = type == SOCK_STREAM ? &stream : &datagrams;
    if (!*kept) *kept = open_to(type, PACED_PORT);
    int socket = *kept;
    long count = (job->deadline - now_ns()) / 1000 / microseconds;
    dprintf(socket, "%d %d %ld", VIDEO_BYTES, microseconds, count);
    for (ssize_t size = 1; size > 0 && job->amount < count * VIDEO_BYTES; progress(job)) {
        size = moved(discard(socket), "video");
        job->amount += size;
    }
}

static void tcp_video(struct job *job) {
    video(job, SOCK_STREAM, VIDEO_MICROSECONDS);
}

static void udp_video(struct job *job) {
    video(job, SOCK_DGRAM, VIDEO_MICROSECONDS);
}

// The same packets, sooner after each other, so that a JIT compiler sees minutes of video in seconds.
static void hurried_tcp_video(struct job *job) {
    video(job, SOCK_STREAM, VIDEO_MICROSECONDS / HURRY);
}

static void hurried_udp_video(struct job *job) {
    video(job, SOCK_DGRAM, VIDEO_MICROSECONDS / HURRY);
}

static const struct {
    const char *name;
    void (*run)(struct job *);
} JOBS[] = {
    {"download", download},
    {"upload", upload},
    {"gentle-upload", gentle_upload},
    {"connect", connects},
    {"echo", echoes},
    {"churn", churn},
    {"hold", hold},
    {"tcp-video", tcp_video},
    {"udp-video", udp_video},
    {"hurried-tcp-video", hurried_tcp_video},
    {"hurried-udp-video", hurried_udp_video},
};

static void run(const char *name, double seconds) {
    for (size_t i = 0; i < sizeof JOBS / sizeof *JOBS; i++) {
        if (strcmp(name, JOBS[i].name) != 0) continue;
        int64_t began = now_ns();
        struct job job = {.deadline = began + seconds * 1e9, .last_progress = began};
        JOBS[i].run(&job);
        progress(&job);
        printf("%.0f %f %f\n", job.amount, (job.last_progress - began) / 1e9, job.longest_pause / 1e9);
        return;
    }
    errx(2, "no such job: %s", name);
}

int main(int count, char **arguments) {
    if (count != 2) errx(2, "usage: load_client ADDRESS");
    address = arguments[1];
    signal(SIGPIPE, SIG_IGN);
    payload = make_payload();
    setlinebuf(stdout);
    printf("%d\n", getpid());

    char name[32];
    double seconds;
    while (scanf("%31s %lf", name, &seconds) == 2) run(name, seconds);
}
