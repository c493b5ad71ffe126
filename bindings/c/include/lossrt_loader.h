/* Opens lossrt at run time, for programs that do not link to it.
 *
 *   lossrt_api lossrt;
 *   if (!lossrt_load(&lossrt, NULL)) return fprintf(stderr, "%s\n", lossrt.load_error);
 *   lossrt.context_create_host(&context);
 */
#ifndef LOSSRT_LOADER_H
#define LOSSRT_LOADER_H

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

#include "lossrt.h"
#include "lossrt_functions.h"

/* Each function of lossrt.h, without its prefix. */
typedef struct lossrt_api {
#define LOSSRT_DECLARE(name) __typeof__(lossrt_##name)* name;
  LOSSRT_FUNCTIONS(LOSSRT_DECLARE)
#undef LOSSRT_DECLARE
  char load_error[512];
} lossrt_api;

/* Stores a function's address in `pointer`, by copying: ISO C has no cast for it. */
static inline int lossrt_loader_find(lossrt_api* api, void* library, const char* name,
                                     void* pointer) {
  void* address = dlsym(library, name);
  memcpy(pointer, &address, sizeof address);
  if (!address) snprintf(api->load_error, sizeof api->load_error, "the library has no %s", name);
  return !!address;
}

static inline int lossrt_loader_check_version(lossrt_api* api) {
  const int major = api->version() / 10000;
  const int minor = api->version() / 100 % 100;
  if (major == LOSSRT_VERSION_MAJOR && minor >= LOSSRT_VERSION_MINOR) return 1;
  snprintf(api->load_error, sizeof api->load_error,
           "the library is lossrt %d.%d; this program needs %d.%d or a later %d.x", major, minor,
           LOSSRT_VERSION_MAJOR, LOSSRT_VERSION_MINOR, LOSSRT_VERSION_MAJOR);
  return 0;
}

/* Opens the library at `path`, or by its soname if that is null. Returns 1 with every function
 * set, or 0 with none set and the reason in `load_error`. A loaded library is never closed, because
 * SKU names and captured graphs outlive all handles. */
static inline int lossrt_load(lossrt_api* api, const char* path) {
  char soname[32];
  snprintf(soname, sizeof soname, "liblossrt.so.%d", LOSSRT_VERSION_MAJOR);
  memset(api, 0, sizeof *api);

  void* library = dlopen(path ? path : soname, RTLD_NOW | RTLD_LOCAL);
  if (!library) {
    snprintf(api->load_error, sizeof api->load_error, "%s", dlerror());
    return 0;
  }
  /* The version comes first: it explains a missing function better than the function's name. */
#define LOSSRT_FIND(name) &&lossrt_loader_find(api, library, "lossrt_" #name, (void*)&api->name)
  if (lossrt_loader_find(api, library, "lossrt_version", (void*)&api->version) &&
      lossrt_loader_check_version(api) LOSSRT_FUNCTIONS(LOSSRT_FIND)) {
    return 1;
  }
#undef LOSSRT_FIND
  memset(api, 0, offsetof(lossrt_api, load_error));
  dlclose(library);
  return 0;
}

#endif /* LOSSRT_LOADER_H */
