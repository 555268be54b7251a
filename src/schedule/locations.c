/*
 * locations.c
 *	  Builds the tree of nodes' locations.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "schedule/locations.h"

static const char *
PathOf(const Topology *topology, int node)
{
	return topology->nodes[node].location ? topology->nodes[node].location : "";
}

/* A slash sorts before any other character, which keeps a zone together. */
static int
PathRank(char c)
{
	if (c == '\0')
		return 0;
	return c == '/' ? 1 : (unsigned char) c + 1;
}

static int
CompareByPath(const void *a, const void *b, void *arg)
{
	int			x = *(const int *) a;
	int			y = *(const int *) b;
	const char *p = PathOf(arg, x);
	const char *q = PathOf(arg, y);

	while (*p != '\0' && *p == *q)
		p++, q++;
	return *p != *q ? PathRank(*p) - PathRank(*q) : x - y;
}

static bool
LocationHolds(const Location *location, const char *path)
{
	size_t length = strlen(location->path);

	return location->depth == 0 ||
		   (strncmp(location->path, path, length) == 0 &&
			(path[length] == '\0' || path[length] == '/'));
}

/* Add the locations from below "parent" down to "path"; return the last. */
static int
AddLocations(LocationTree *tree, int parent, const char *path, int first)
{
	size_t length = strlen(tree->locations[parent].path);

	while (path[length] != '\0')
	{
		Location *location = &tree->locations[tree->nlocations];

		length += 1 + strcspn(path + length + 1, "/");
		location->path = pnstrdup(path, length);
		location->parent = parent;
		location->depth = tree->locations[parent].depth + 1;
		location->first = first;
		tree->max_depth = Max(tree->max_depth, location->depth);
		parent = tree->nlocations++;
	}
	return parent;
}

LocationTree *
BuildLocationTree(const Topology *topology)
{
	int			  nnodes = topology->nnodes;
	LocationTree *tree = palloc0(sizeof(LocationTree));
	Size		  segments = 1;
	int			  current = ROOT_LOCATION;

	tree->members = palloc(sizeof(int) * nnodes);
	tree->location_of = palloc(sizeof(int) * nnodes);
	for (int n = 0; n < nnodes; n++)
	{
		tree->members[n] = n;
		for (const char *p = PathOf(topology, n); p && *p;
			 p = strchr(p + 1, '/'))
			segments++;
	}
	qsort_arg(tree->members, nnodes, sizeof(int), CompareByPath,
			  (void *) topology);

	tree->locations = palloc0(sizeof(Location) * segments);
	tree->locations[tree->nlocations++] = (Location){.path = "", .parent = -1};
	for (int i = 0; i < nnodes; i++)
	{
		int			node = tree->members[i];
		const char *path = PathOf(topology, node);

		CHECK_FOR_INTERRUPTS();
		while (!LocationHolds(&tree->locations[current], path))
			current = tree->locations[current].parent;
		current = AddLocations(tree, current, path, i);
		tree->location_of[node] = current;
		for (int l = current; l >= 0; l = tree->locations[l].parent)
			tree->locations[l].count++;
	}
	return tree;
}
