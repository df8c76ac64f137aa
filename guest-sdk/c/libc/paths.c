/* The working folder. wasi-libc believes that it is `/`, and so cannot tell `/tmp/x` from `tmp/x`.
 * wasq's one preopened folder is the working folder and also takes absolute paths, so here a path
 * keeps its meaning. Under another WASI runtime, wasi-libc's search of the preopens is used. */
#include <errno.h>
#include <limits.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <wasi/libc-find-relpath.h>

#include "internal.h"

static volatile int lock;
static bool is_under_wasq;
static char folder[PATH_MAX] = "/";
/* Whether `folder` is still the one where the program started. */
static bool is_at_start = true;

/* Before the program can change its variables. */
__attribute__((constructor(100))) static void find_working_folder(void) {
    const char *start = getenv("PWD");
    is_under_wasq = getenv("WASQ_CORES") != NULL;
    if (is_under_wasq && start && start[0] == '/' && strlen(start) < sizeof folder) {
        strlcpy(folder, start, sizeof folder);
    }
}

static bool join(char joined[PATH_MAX], const char *start, const char *path) {
    strlcpy(joined, path[0] == '/' ? "" : start, PATH_MAX);
    if (path[0] != '/' && strcmp(start, "/") != 0) {
        strlcat(joined, "/", PATH_MAX);
    }
    return strlcat(joined, path, PATH_MAX) < PATH_MAX;
}

/* Every call of wasi-libc that takes a path asks here for a descriptor and a path from it. */
int __wasilibc_find_relpath_alloc(const char *path, const char **prefix, char **buffer,
                                  size_t *capacity, int may_grow) {
    char joined[PATH_MAX];
    acquire(&lock);
    bool fits = join(joined, is_under_wasq && is_at_start ? "." : folder, path);
    let_go(&lock);
    if (!fits || !path[0]) {
        errno = fits ? ENOENT : ENAMETOOLONG;
        return -1;
    }
    const char *relative;
    int descriptor = __wasilibc_find_abspath(is_under_wasq ? "/" : joined, prefix, &relative);
    if (descriptor < 0) {
        return -1;
    }
    relative = is_under_wasq ? joined : relative;
    size_t needed = strlen(relative) + 1;
    if (needed > *capacity) {
        char *grown = may_grow ? realloc(*buffer, needed) : NULL;
        if (!grown) {
            errno = may_grow ? ENOMEM : ERANGE;
            return -1;
        }
        *buffer = grown;
        *capacity = needed;
    }
    memcpy(*buffer, relative, needed);
    return descriptor;
}

/* Sets `folder` to an absolute path, without its `.` and `..`. */
static void move_to(char *path) {
    char *rest;
    folder[0] = '\0';
    for (char *name = strtok_r(path, "/", &rest); name; name = strtok_r(NULL, "/", &rest)) {
        if (strcmp(name, "..") == 0) {
            char *last = strrchr(folder, '/');
            *(last ? last : folder) = '\0';
        } else if (strcmp(name, ".") != 0) {
            strlcat(folder, "/", sizeof folder);
            strlcat(folder, name, sizeof folder);
        }
    }
    if (!folder[0]) {
        strlcpy(folder, "/", sizeof folder);
    }
    is_at_start = false;
}

REPLACEABLE int chdir(const char *path) {
    struct stat status;
    if (stat(path, &status) != 0) {
        return -1;
    }
    if (!S_ISDIR(status.st_mode)) {
        errno = ENOTDIR;
        return -1;
    }
    char joined[PATH_MAX];
    acquire(&lock);
    bool fits = join(joined, folder, path);
    if (fits) {
        move_to(joined);
    } else {
        errno = ENAMETOOLONG;
    }
    let_go(&lock);
    return fits ? 0 : -1;
}

REPLACEABLE char *getcwd(char *buffer, size_t size) {
    acquire(&lock);
    if (!buffer) {
        buffer = strdup(folder);
    } else if (strlcpy(buffer, folder, size) >= size) {
        errno = ERANGE;
        buffer = NULL;
    }
    let_go(&lock);
    return buffer;
}
