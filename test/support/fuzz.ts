/** fast-check settings that repeat from run to run. `FUZZ_RUNS` replaces the usual number of cases. */
export function fuzzSettings(usualRuns: number) {
  return { seed: 1, numRuns: Number(process.env.FUZZ_RUNS ?? usualRuns) };
}
