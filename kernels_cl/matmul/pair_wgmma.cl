// A pair's products by wgmma, which run while the warps go on. The host spells out the first one's form and
// operands: SLICE_FORM and SLICE_SUMS.

FUNCTION void await_stage() {
  AWAIT_COPIES(0);
  share_local_stores();
  BARRIER();
}

FUNCTION void pin_slice(pack slice[OWN_ROWS][SLICE_PACKS]) {
  asm volatile("" : SLICE_SUMS(slice, 0)::"memory");
}

// A description counts addresses in chunks.
FUNCTION ulong describe_panels(uint first_line, int lines, int chunk) {
  return describe(first_line, LINE_BYTES) + chunk_in_panels(lines, 0, chunk) / 16;
}

FUNCTION void multiply_input(uint input, uint weights, pack slice[OWN_ROWS][SLICE_PACKS]) {
  pin_slice(slice);
  begin_products();
  UNROLL for (int chunk = 0; chunk * 8 < INPUT_DEPTH; chunk += 2) {
    asm volatile(SM90A "wgmma.mma_async.sync.aligned." SLICE_FORM ";"
                 : SLICE_SUMS(slice, 0)
                 : "l"(describe_panels(input + group_row() * LINE_BYTES, TILE_ROWS, chunk)),
                   "l"(describe_panels(weights, SLICE, chunk)));
  }
  commit_products();
}

FUNCTION void multiply_slice(uint slice, uint weights, pack sums[OWN_ROWS][OWN_PACKS]) {
  pin(sums);
  begin_products();
  UNROLL for (int chunk = 0; chunk * 8 < SLICE; chunk += 2) {
    asm volatile(SM90A "wgmma.mma_async.sync.aligned." WGMMA_FORM ";"
                 : WGMMA_SUMS(sums, 0)
                 : "l"(describe_panels(slice + group_row() * LINE_BYTES, TILE_ROWS, chunk)),
                   "l"(describe_panels(weights, TILE_COLUMNS, chunk)));
  }
  commit_products();
}

FUNCTION void await_slice(pack slice[OWN_ROWS][SLICE_PACKS], bool sums_follow) {
  if (sums_follow) {
    AWAIT_PRODUCTS(1);
  } else {
    AWAIT_PRODUCTS(0);
  }
  pin_slice(slice);
}

FUNCTION void await_sums(pack sums[OWN_ROWS][OWN_PACKS]) {
  AWAIT_PRODUCTS(0);
  pin(sums);
}
