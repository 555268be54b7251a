/*
 * quantities.h
 *	  Scanners for numbers with units, as the engines print them.
 */
#ifndef IMPORT_QUANTITIES_H
#define IMPORT_QUANTITIES_H

extern const char *ScanReal(const char *s, double *value, bool *exact);
extern const char *ScanSize(const char *s, double *bytes);
extern const char *ScanCount(const char *s, double *count);
extern const char *ScanDuration(const char *s, double *ms);

#endif
