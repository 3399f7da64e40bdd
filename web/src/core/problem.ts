/** A failure to show to the rep. `code` is the runtime's, or `offline` or `signed_out`. */
export class Problem extends Error {
  constructor(
    readonly code: string,
    message: string,
    readonly requestId?: string,
  ) {
    super(message);
  }
}

export function asProblem(error: unknown): Problem {
  if (error instanceof Problem) return error;
  return new Problem("offline", "Morpheus could not be reached. Check your connection.");
}
