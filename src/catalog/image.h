/*
 * image.h
 *	  Shard maps as single blocks that mean the same at any address.
 */
#ifndef SCHEDULER_CATALOG_IMAGE_H
#define SCHEDULER_CATALOG_IMAGE_H

#include "model/topology.h"

/* Returns the image's size, and writes it unless "image" is NULL. */
extern Size WriteMapImage(char *image, const ShardMap *map);

/* A map whose arrays stay in the image, which must be MAXALIGNed. */
extern ShardMap *ViewMapImage(const char *image);

#endif
