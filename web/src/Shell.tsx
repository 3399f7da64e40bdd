// What surrounds every screen, and which screen an address leads to.

import { useEffect } from "preact/hooks";
import { LocationProvider, useLocation } from "preact-iso/router";
import { Call } from "./call/Call";
import { unlogged } from "./call/wrapUp";
import { Chat } from "./chat/Chat";
import { session, signIn, signOut } from "./core/auth";
import { config } from "./core/config";
import { storageWorks } from "./core/kept";
import { may, me, meQuery } from "./core/me";
import { count } from "./core/words";
import { Icon } from "./parts/Icon";
import { Empty, Failed, Loading } from "./parts/States";
import { Title } from "./parts/Title";
import { Sellers } from "./sellers/Sellers";
import { Today } from "./today/Today";

const SCREENS = [
  { path: "/today", name: "Today", icon: "today", needs: "today", Screen: Today },
  { path: "/brief", name: "Call", icon: "phone", needs: "dialler", Screen: Call },
  { path: "/chat", name: "Chat", icon: "chat", needs: "ask", Screen: Chat },
  { path: "/sellers", name: "Sellers", icon: "sellers", needs: "sellers", Screen: Sellers },
] as const;

export function App() {
  if (session.value === "closed") return <SignedOut />;
  return (
    <LocationProvider>
      <Shell />
    </LocationProvider>
  );
}

function Shell() {
  const { path } = useLocation();
  const allowed = SCREENS.filter((screen) => may(screen.needs));
  const shown =
    path === "/" ? allowed[0] : allowed.find((each) => `${path}/`.startsWith(`${each.path}/`));
  useEffect(() => scrollTo(0, 0), [path]);
  return (
    <div class="shell">
      <header class="side">
        <a class="skip button" href="#main">
          Skip to the content
        </a>
        <span class="brand">Morpheus</span>
        <nav aria-label="Screens">
          {allowed.map((screen) => (
            <a href={screen.path} aria-current={screen === shown ? "page" : undefined}>
              <Icon name={screen.icon} />
              {screen.name}
            </a>
          ))}
        </nav>
        <div class="account">
          <span class="small quiet clipped">{me.value?.email}</span>
          <button type="button" class="plain" onClick={leave}>
            <Icon name="leave" />
            Sign out
          </button>
        </div>
      </header>
      <main id="main" tabIndex={-1}>
        <Banners />
        {shown ? <shown.Screen /> : <NoScreen />}
      </main>
    </div>
  );
}

function Banners() {
  return (
    <>
      {config.notice && <p class="banner">{config.notice}</p>}
      {session.value === "expired" && (
        <div class="banner urgent" role="alert">
          Your sign-in has expired. What you typed is kept.
          <button type="button" class="primary" onClick={signIn}>
            Sign in again
          </button>
        </div>
      )}
      {!storageWorks.value && (
        <p class="banner urgent" role="alert">
          This browser has no room to keep your notes. Log the call before you reload or leave.
        </p>
      )}
    </>
  );
}

function NoScreen() {
  const problem = meQuery.problem.value;
  return (
    <div class="page">
      <Title text={me.value ? "Not available" : "Morpheus"} />
      {me.value ? (
        <Empty icon="warning" title="There is no such screen for you">
          <p>Check the address. If it is right, ask your administrator for access.</p>
        </Empty>
      ) : problem ? (
        <Failed title="The app could not start" problem={problem} retry={() => meQuery.load({})} />
      ) : (
        <Loading what="Starting" />
      )}
    </div>
  );
}

function SignedOut() {
  return (
    <main class="alone">
      <Title text="You are signed out" />
      <p class="quiet">This browser keeps nothing of yours.</p>
      <button type="button" class="primary" onClick={() => location.assign("/")}>
        Sign in
      </button>
    </main>
  );
}

function leave() {
  const calls = unlogged().length;
  const warning = `Signing out erases your notes on ${count(calls, "call")} that you have not logged.`;
  if (!calls || confirm(warning)) signOut();
}
