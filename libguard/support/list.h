/* Doubly linked lists whose links are inside the items, so that adding an item can't fail. All zeros is empty. */
#pragma once

#include "libguard/support/basics.h"

struct cg_link {
    struct cg_link *previous, *next;
};

struct cg_list {
    struct cg_link *first, *last;
};

static inline void *cg_link_owner(struct cg_link *link, size_t offset)
{
    return link ? (char *)link - offset : NULL;
}

/* The item that holds `link` as `member`, or NULL. */
#define CG_ITEM_OF(link, type, member) ((type *)cg_link_owner(link, offsetof(type, member)))

static inline void cg_list_append(struct cg_list *list, struct cg_link *link)
{
    *link = (struct cg_link){list->last, NULL};
    *(list->last ? &list->last->next : &list->first) = link;
    list->last = link;
}

static inline void cg_list_remove(struct cg_list *list, struct cg_link *link)
{
    *(link->previous ? &link->previous->next : &list->first) = link->next;
    *(link->next ? &link->next->previous : &list->last) = link->previous;
    *link = (struct cg_link){0};
}
