// A conversation as it is on the screen. It goes on streaming while the rep looks elsewhere.
import { signal } from "@preact/signals";
import { asProblem, type Problem } from "../core/problem";
import { type Output, run } from "../core/runtime";
import type { Event } from "../workflows";

export interface Turn extends Omit<Output<"ask">, "at"> {
  warnings?: string[];
  problem?: Problem;
}

export class Thread {
  readonly turns = signal<Turn[]>([]);
  readonly answering = signal<AbortController | null>(null);
  readonly persona = signal<string | undefined>(undefined);

  /** `ask` is listed among the rep's conversations. `chat` follows up a brief, and is not. */
  constructor(
    private readonly workflow: "ask" | "chat",
    readonly id: string = crypto.randomUUID(),
  ) {}

  /** False if it failed or was stopped. */
  async send(prompt: string): Promise<boolean> {
    if (this.answering.value) return false;
    const answered = this.turns.value.filter((turn) => turn.request_id);
    const asked = { prompt, text: "", tools: [], sources: [], stop_reason: "", request_id: null };
    this.turns.value = [...answered, asked];
    this.answering.value = new AbortController();
    const { signal } = this.answering.value;
    try {
      const options = {
        conversation: this.id,
        persona: this.persona.value,
        onEvent: this.see,
        signal,
      };
      const { output, ...reply } = await run(this.workflow, { prompt }, options);
      const { warnings, requestId: request_id, stopReason: stop_reason } = reply;
      this.update(() => ({ ...output, warnings, request_id, stop_reason }));
      return true;
    } catch (error) {
      this.update(() =>
        signal.aborted ? { stop_reason: "stopped" } : { problem: asProblem(error) },
      );
      return false;
    } finally {
      this.answering.value = null;
    }
  }

  private see = (event: Event): void => {
    if (event.type === "text") this.update(({ text }) => ({ text: text + event.text }));
    if (event.type === "tool") {
      // What the model said before a tool call is not part of its answer.
      this.update(({ tools }) => ({
        text: "",
        tools: [...tools, { name: event.name, failed: false }],
      }));
    }
  };

  private update(change: (turn: Turn) => Partial<Turn>): void {
    const turns = this.turns.value;
    this.turns.value = turns.map((turn) =>
      turn === turns.at(-1) ? { ...turn, ...change(turn) } : turn,
    );
  }
}
