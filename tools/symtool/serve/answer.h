/* Answers a query from the recordings in the working directory. */
#ifndef SYMTOOL_SERVE_ANSWER_H
#define SYMTOOL_SERVE_ANSWER_H

#include "serve/query.h"

void answer_query(const struct query *query, struct writer *out, struct outcome *outcome);

#endif
