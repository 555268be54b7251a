/*
 * hash.c
 *	  MurmurHash3, Austin Appleby's public-domain algorithm.
 *
 * The engines place files by it, so nothing else would give their results.
 */
#include "postgres.h"

#include "common/hash.h"

#define BLOCK_SIZE 16
#define C1 UINT64CONST(0x87c37b91114253d5)
#define C2 UINT64CONST(0x4cf5ad432745937f)

static inline uint64
Rotate(uint64 value, int bits)
{
	return (value << bits) | (value >> (64 - bits));
}

/* Compilers turn this into one load where the machine is little-endian. */
static inline uint64
LittleEndian(const uint8 *p)
{
	return (uint64) p[0] | (uint64) p[1] << 8 | (uint64) p[2] << 16 |
		   (uint64) p[3] << 24 | (uint64) p[4] << 32 | (uint64) p[5] << 40 |
		   (uint64) p[6] << 48 | (uint64) p[7] << 56;
}

static inline uint64
ScrambleFirst(const uint8 *block)
{
	return Rotate(LittleEndian(block) * C1, 31) * C2;
}

static inline uint64
ScrambleSecond(const uint8 *block)
{
	return Rotate(LittleEndian(block + 8) * C2, 33) * C1;
}

Hash128
Murmur3(const void *data, size_t length)
{
	const uint8 *next = data;
	size_t		 left = length;
	uint8		 tail[BLOCK_SIZE] = {0};
	uint64		 a = 0;
	uint64		 b = 0;

	for (; left >= BLOCK_SIZE; next += BLOCK_SIZE, left -= BLOCK_SIZE)
	{
		a = (Rotate(a ^ ScrambleFirst(next), 27) + b) * 5 + 0x52dce729;
		b = (Rotate(b ^ ScrambleSecond(next), 31) + a) * 5 + 0x38495ab5;
	}

	/* Zero scrambles to zero, so the padding changes nothing. */
	memcpy(tail, next, left);
	a ^= ScrambleFirst(tail) ^ length;
	b ^= ScrambleSecond(tail) ^ length;

	a += b;
	b = Mix64(a + b);
	a = Mix64(a) + b;
	return (Hash128){a, a + b};
}
