/* page.h: the report's and the lab's page, each as one self-contained document. */
#ifndef LAB_PAGE_H
#define LAB_PAGE_H

#include <jansson.h>

enum page { PAGE_REPORT, PAGE_LAB };

/* `data` is for the page's script. The caller frees the result. */
char *page_render(enum page page, const json_t *data);

#endif
