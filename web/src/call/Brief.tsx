import type { ComponentChildren } from "preact";
import { count, day, joined, labelOf, money } from "../core/words";
import { OutsideLink } from "../parts/OutsideLink";
import { Score, Tier } from "../parts/Score";
import { Loading, Warnings } from "../parts/States";
import { Thumbs } from "../parts/Thumbs";
import type { Entry } from "../today/queue";
import { Reasons } from "../today/Reasons";
import type { Briefing, BriefLoad } from "./briefs";

type Facts = NonNullable<Briefing["brief"]>;

export function Brief({ load, brief, entry }: { load: BriefLoad; brief: Facts; entry?: Entry }) {
  const answer = load.answer.value;
  const writing = !answer && !load.problem.value;
  return (
    <>
      <Warnings of={answer?.warnings} retry={load.load} />
      <div class="card sections">
        {entry && (
          <Section title="Why today">
            <Reasons of={entry} />
          </Section>
        )}
        <Open brief={brief} />
        {brief.score && (
          <Section title="Seller score">
            <details>
              <summary>
                <Score of={brief.score} /> <Tier tier={brief.score.tier} />
              </summary>
              <Points of={brief.score.reasons} />
            </details>
          </Section>
        )}
      </div>
      <section class="card padded stack tight" aria-busy={writing}>
        <div class="row between">
          <h2>Brief</h2>
          {answer && <Thumbs requestId={answer.requestId} of="this brief" />}
        </div>
        <p>{brief.who}</p>
        <Points title="History" of={brief.history} />
        <Points title="Talk about" of={brief.talking_points} />
        {writing && (
          <Loading what="The model is writing the brief" lines={brief.history.length ? 1 : 4} />
        )}
        {brief.dropped > 0 && (
          <p class="small quiet">
            Left out: {count(brief.dropped, "line")} with figures that HubSpot does not have.
          </p>
        )}
      </section>
    </>
  );
}

function Section({ title, children }: { title: string; children: ComponentChildren }) {
  return (
    <section>
      <h2>{title}</h2>
      <div>{children}</div>
    </section>
  );
}

function Points({ title, of }: { title?: string; of: string[] }) {
  if (!of.length) return null;
  return (
    <div>
      {title && <h3>{title}</h3>}
      <ul class="points">
        {of.map((point) => (
          <li>{point}</li>
        ))}
      </ul>
    </div>
  );
}

function Open({ brief }: { brief: Facts }) {
  const deals = brief.deals.map((deal) => ({
    ...deal,
    details: joined(
      money(deal.amount, deal.currency),
      deal.stage,
      deal.close_date && `closes ${day(deal.close_date)}`,
    ),
  }));
  const tasks = brief.tasks.map((task) => ({
    ...task,
    name: task.subject,
    details: task.due_at ? `Due ${day(task.due_at)}` : "No due date",
  }));
  return Object.entries({ deals, tasks }).map(([kind, items]) => (
    <Section title={`Open ${kind}`}>
      {items.length ? (
        <ul class="stack tight">
          {items.map((item) => (
            <li>
              <OutsideLink href={item.url}>{item.name || "Unnamed"}</OutsideLink>
              <p class="small quiet">
                {item.details} {item.overdue && <span class="tag warn">Overdue</span>}
              </p>
            </li>
          ))}
        </ul>
      ) : (
        <p class="quiet">{brief.missing.includes(kind) ? "Could not be loaded" : "None"}</p>
      )}
    </Section>
  ));
}

export function Activity({ brief }: { brief: Facts }) {
  const lost = ["calls", "notes", "meetings", "emails"].filter((kind) =>
    brief.missing.includes(kind),
  );
  return (
    <section class="card padded stack tight">
      <h2>Recent activity</h2>
      {lost.length > 0 && <p class="quiet">Could not be loaded: {lost.join(", ")}</p>}
      {!lost.length && !brief.activity.length && <p class="quiet">None</p>}
      <ol class="activity">
        {brief.activity.map((each) => (
          <li>
            <span class="small quiet">{each.at ? day(each.at) : "Undated"}</span>
            <div>
              <p class="small strong">{joined(labelOf(each.kind), each.title, each.outcome)}</p>
              <p class="typed">{each.text}</p>
            </div>
          </li>
        ))}
      </ol>
    </section>
  );
}
