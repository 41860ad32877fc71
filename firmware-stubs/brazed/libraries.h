/* SPDX-License-Identifier: MIT */
/* Where a worker's shared libraries may lie, so that its sandbox can leave them readable. */
#ifndef BZ_BRAZED_LIBRARIES_H
#define BZ_BRAZED_LIBRARIES_H

#define BZ_LINKER_CACHE "/etc/ld.so.cache"

typedef void bz_path_fn(void *context, const char *path);

/*
 * Calls @visit for each folder in LD_LIBRARY_PATH, and for each library in those folders, in the
 * CUDA toolkit's folder and in @linker_cache. A library may be a link to anywhere, which is why it
 * is visited apart from its folder. What cannot be read is passed over, and so are the system's
 * libraries other than NVIDIA's.
 */
void bz_visit_libraries(const char *linker_cache, bz_path_fn *visit, void *context);

#endif
