// Cache pages: taken from a pool as sequences grow, and shared between forks until one writes.
#include "runtime/model/pages.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { LARGEST_SLAB = 64 << 20 };

typedef struct MoeSlab {
    struct MoeSlab *next;
    uint8_t *bytes;
    size_t size;
    MoePage pages[];
} MoeSlab;

void moe_pool_open(MoePool *pool, size_t page_bytes) {
    *pool = (MoePool){.lock = PTHREAD_MUTEX_INITIALIZER, .page_bytes = page_bytes};
}

void moe_pool_close(MoePool *pool) {
    while (pool->slabs) {
        MoeSlab *slab = pool->slabs;
        pool->slabs = slab->next;
        munmap(slab->bytes, slab->size);
        free(slab);
    }
}

// Slabs double, so a short sequence maps little and a long one wastes no part of a huge page.
static void pool_grow(MoePool *pool) {
    size_t count =
        (pool->mapped_bytes < LARGEST_SLAB ? pool->mapped_bytes : LARGEST_SLAB) / pool->page_bytes + 1;
    size_t size = size_round_up(count * pool->page_bytes, HUGE_PAGE);
    count = size / pool->page_bytes;
    MoeSlab *slab = malloc(sizeof *slab + count * sizeof *slab->pages);
    uint8_t *bytes = slab ? moe_memory_map(size) : NULL;
    if (!bytes) {
        free(slab);
        return;
    }
    *slab = (MoeSlab){pool->slabs, bytes, size};
    pool->slabs = slab;
    pool->mapped_bytes += size;
    while (count--) {
        slab->pages[count] = (MoePage){.bytes = bytes + count * pool->page_bytes, .next_free = pool->free};
        pool->free = &slab->pages[count];
    }
}

static MoePage *page_take(MoePool *pool) {
    pthread_mutex_lock(&pool->lock);
    if (!pool->free)
        pool_grow(pool);
    MoePage *page = pool->free;
    if (page) {
        pool->free = page->next_free;
        page->owners = 1;
    }
    pthread_mutex_unlock(&pool->lock);
    return page;
}

static void page_release(MoePool *pool, MoePage *page) {
    if (!page || --page->owners > 0)
        return;
    pthread_mutex_lock(&pool->lock);
    page->next_free = pool->free;
    pool->free = page;
    pthread_mutex_unlock(&pool->lock);
}

static bool list_reserve(MoePageList *list, int count) {
    if (count <= list->capacity)
        return true;
    MoePage **larger = reallocarray(list->pages, 2 * (size_t)count, sizeof(MoePage *));
    if (!larger)
        return false;
    list->pages = larger;
    list->capacity = 2 * count;
    return true;
}

bool moe_pages_own(MoePageList *list, MoePool *pool, int first, int end) {
    if (!pool->page_bytes)
        return true;
    if (!list_reserve(list, end))
        return false;
    while (list->count < end)
        list->pages[list->count++] = NULL;
    for (int i = first; i < end; i++) {
        MoePage *shared = list->pages[i];
        if (shared && shared->owners == 1)
            continue;
        MoePage *page = page_take(pool);
        if (!page)
            return false;
        if (shared)
            memcpy(page->bytes, shared->bytes, pool->page_bytes);
        page_release(pool, shared);
        list->pages[i] = page;
    }
    return true;
}

void moe_pages_keep(MoePageList *list, MoePool *pool, int first, int end) {
    while (list->count > end)
        page_release(pool, list->pages[--list->count]);
    for (int i = int_min(first, list->count) - 1; i >= 0 && list->pages[i]; i--) {
        page_release(pool, list->pages[i]);
        list->pages[i] = NULL;
    }
}

bool moe_pages_share(const MoePageList *list, MoePageList *copy) {
    if (!list_reserve(copy, list->count))
        return false;
    for (copy->count = 0; copy->count < list->count; copy->count++)
        if ((copy->pages[copy->count] = list->pages[copy->count]))
            list->pages[copy->count]->owners++;
    return true;
}

void moe_pages_free(MoePageList *list, MoePool *pool) {
    moe_pages_keep(list, pool, 0, 0);
    free(list->pages);
    *list = (MoePageList){0};
}
