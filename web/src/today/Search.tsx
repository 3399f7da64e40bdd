import { useLocation } from "preact-iso/router";
import { addressOf } from "../call/briefs";
import { Icon } from "../parts/Icon";

/** `notes` is the id of any that are to be taken along. */
export function Search({ notes }: { notes?: string | null }) {
  const { route } = useLocation();

  function find(event: Event) {
    event.preventDefault();
    const query = String(new FormData(event.target as HTMLFormElement).get("query")).trim();
    if (query) route(addressOf({ query }, notes));
  }

  return (
    <search>
      <form class="search" onSubmit={find}>
        <Icon name="search" />
        <input
          type="search"
          name="query"
          aria-label="Find a contact"
          placeholder="Find a number, name or email"
          maxLength={200}
          autocomplete="off"
        />
      </form>
    </search>
  );
}
