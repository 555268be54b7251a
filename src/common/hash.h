/*
 * hash.h
 *	  Hashes that are the same on every machine.
 *
 * PostgreSQL's hash_bytes() depends on byte order, so it must not decide
 * where anything is placed.
 */
#ifndef SCHEDULER_COMMON_HASH_H
#define SCHEDULER_COMMON_HASH_H

typedef struct Hash128
{
	uint64 first;
	uint64 second;
} Hash128;

/* MurmurHash3, in its x64 128-bit form, with an initial value of 0. */
extern Hash128 Murmur3(const void *data, size_t length);

/* MurmurHash3's finalizer: a bijection that spreads every input bit. */
static inline uint64
Mix64(uint64 value)
{
	value = (value ^ (value >> 33)) * UINT64CONST(0xff51afd7ed558ccd);
	value = (value ^ (value >> 33)) * UINT64CONST(0xc4ceb9fe1a85ec53);
	return value ^ (value >> 33);
}

static inline uint64
MixPair(uint64 a, uint64 b)
{
	return Mix64(a + UINT64CONST(0x9e3779b97f4a7c15) * (b + 1));
}

/*
 * A key identifies a split across queries, so that it can go back to the node
 * that has it cached.  It comes from the bucket or the path, or else from the
 * shard id.
 */
static inline uint32
PathKey(const char *path, size_t length)
{
	return (uint32) Murmur3(path, length).first;
}

static inline uint32
ShardKey(int64 shard_id)
{
	return (uint32) MixPair(0, shard_id);
}

/* The key of the slice at "offset" in the file whose key is given. */
static inline uint32
SliceKey(uint32 key, int64 offset)
{
	return offset == 0 ? key : (uint32) MixPair(key, offset);
}

#endif
