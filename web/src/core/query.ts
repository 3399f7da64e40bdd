import { batch, signal } from "@preact/signals";
import { asProblem, type Problem } from "./problem";
import { type Answer, type Input, type Name, run } from "./runtime";

/** A workflow's latest answer, which stays while the next one loads. */
export class Query<W extends Name> {
  readonly answer = signal<Answer<W> | null>(null);
  readonly problem = signal<Problem | null>(null);
  readonly loading = signal(false);
  private latest?: AbortController;

  constructor(private readonly workflow: W) {}

  get output() {
    return this.answer.value?.output;
  }

  async load(input: Input<W>): Promise<void> {
    this.latest?.abort();
    this.latest = new AbortController();
    const { signal } = this.latest;
    this.loading.value = true;
    this.problem.value = null;
    const result = await run(this.workflow, input, { signal }).catch(asProblem);
    if (signal.aborted) return;
    batch(() => {
      if ("output" in result) this.answer.value = result;
      else this.problem.value = result;
      this.loading.value = false;
    });
  }
}
