import { render } from "preact";
import { openSession } from "./core/auth";
import { loadConfig } from "./core/config";
import { meQuery } from "./core/me";
import { Problem } from "./core/problem";
import { Failed } from "./parts/States";
import { Title } from "./parts/Title";
import { App } from "./Shell";
import "./styles/base.css";
import "./styles/parts.css";
import "./styles/shell.css";
import "./today/today.css";
import "./call/call.css";
import "./chat/chat.css";
import "./sellers/sellers.css";

// Back can bring a page out of the browser's cache, with a sign-in that has since ended.
addEventListener("pageshow", (event) => event.persisted && location.reload());

try {
  await loadConfig();
  if (await openSession()) {
    meQuery.load({});
    render(<App />, document.body);
  }
} catch (error) {
  const problem = new Problem("signed_out", (error as Error).message);
  render(
    <main class="alone">
      <Title text="Morpheus" />
      <Failed
        title="You could not be signed in"
        problem={problem}
        retry={() => location.reload()}
      />
    </main>,
    document.body,
  );
}
