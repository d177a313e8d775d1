// What SanitizerCoverage calls. neuri puts a one-shot trap on each call, so these do nothing.
// They are weak, so that a real runtime in the same link takes their place.
#define EXPORTED __attribute__((weak, visibility("default")))
#define CALLBACK(name) \
  EXPORTED void __sanitizer_cov_##name(void) {}

CALLBACK(8bit_counters_init)
CALLBACK(pcs_init)
CALLBACK(trace_pc)
CALLBACK(trace_pc_guard)
CALLBACK(trace_pc_guard_init)

// A build for libFuzzer (-fsanitize=fuzzer-no-link) needs these too.
CALLBACK(trace_pc_indir)
CALLBACK(trace_switch)
CALLBACK(trace_cmp1)
CALLBACK(trace_cmp2)
CALLBACK(trace_cmp4)
CALLBACK(trace_cmp8)
CALLBACK(trace_const_cmp1)
CALLBACK(trace_const_cmp2)
CALLBACK(trace_const_cmp4)
CALLBACK(trace_const_cmp8)
EXPORTED __attribute__((tls_model("initial-exec"))) __thread unsigned long __sancov_lowest_stack;
