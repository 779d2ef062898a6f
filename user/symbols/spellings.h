/*
 * The names that OCaml's and Haskell's compilers give to functions. Both functions rewrite `name`
 * as in the source and return true, or leave it if it is not spelled that way. `signature`, unless
 * it is NULL, gets what keeps functions of one name apart.
 */
#pragma once

#include "base/text.h"

/* "camlStdlib__List__map_236" is "Stdlib.List.map", with the signature "_236". */
bool spelling_from_ocaml(char name[TEXT_MAX], char *signature);

/*
 * "base_GHCziBase_map_info" is "GHC.Base.map". C has names like "SSL_get_info" too, so use this
 * only on a file whose symbols mention GHC_MARK.
 */
bool spelling_from_ghc(char name[TEXT_MAX], char *signature);
#define GHC_ENDING "_info"
#define GHC_MARK "_upd_frame_info"
