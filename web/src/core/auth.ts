// Signing in and out, by the authorization code flow with PKCE.
import { signal } from "@preact/signals";
import {
  ErrorTimeout,
  OidcClient,
  type User,
  UserManager,
  WebStorageStateStore,
} from "oidc-client-ts";
import { config } from "./config";
import { closeStorage, openStorage } from "./kept";
import { Problem } from "./problem";

const RENEW_SECONDS = 120; // before it expires: AgentCore refuses a token in its last minute
const ASK_AGAIN = "ask-for-a-password";

export const session = signal<"open" | "expired" | "closed">("open");

let manager: UserManager;
let subject: string;

/** False if the browser is on its way to the sign-in page. */
export async function openSession(): Promise<boolean> {
  manager = new UserManager({
    authority: config.auth.issuer,
    metadataUrl: config.auth.discoveryUrl,
    client_id: config.auth.clientId,
    scope: config.auth.scope,
    redirect_uri: `${location.origin}/callback`,
    post_logout_redirect_uri: `${location.origin}/`,
    automaticSilentRenew: false,
    requestTimeoutInSeconds: 15,
    // Shared by tabs, since a phone system opens a new one for each call.
    userStore: new WebStorageStateStore({ store: localStorage }),
    stateStore: new WebStorageStateStore({ store: sessionStorage }),
  });
  if (location.pathname === "/callback") {
    const answer = location.href;
    history.replaceState(null, "", "/");
    history.replaceState(null, "", (await manager.signinRedirectCallback(answer)).state as string);
    localStorage.removeItem(ASK_AGAIN);
  }
  const user = await currentUser();
  if (!user) {
    await signIn();
    return false;
  }
  subject = user.profile.sub;
  openStorage(subject);
  addEventListener("storage", ({ key, newValue }) => {
    if (!key?.startsWith("oidc.user:") || session.value === "closed") return;
    // Signed out in another tab. A reload could sign in again before the issuer has been told.
    if (newValue === null) close();
    else if (JSON.parse(newValue).profile.sub !== subject) location.replace("/");
  });
  return true;
}

/** Comes back to the same address. */
export function signIn(): Promise<void> {
  return manager.signinRedirect({
    state: location.pathname + location.search,
    redirectMethod: "replace",
    prompt: localStorage.getItem(ASK_AGAIN) ? "login" : undefined,
  });
}

/** `refused` is a token that the runtime would not take. */
export async function token(refused?: string): Promise<string> {
  const user = await currentUser(refused);
  if (user && user.profile.sub !== subject) {
    location.replace("/"); // someone else signed in, in another tab
  } else if (user && session.value !== "closed") {
    session.value = "open";
    return tokenOf(user);
  }
  if (session.value === "open") session.value = "expired";
  throw new Problem("signed_out", "Your sign-in has expired. Sign in again to go on.");
}

export async function signOut(): Promise<void> {
  const user = await manager.getUser();
  close();
  await navigator.locks.request("token", () => manager.removeUser()); // after any renewal
  try {
    await leaveIssuer(user);
  } catch {
    // The issuer still knows this browser, and would let the next person in unasked.
    localStorage.setItem(ASK_AGAIN, "yes");
  }
}

function close(): void {
  session.value = "closed";
  closeStorage();
}

async function leaveIssuer(user: User | null): Promise<void> {
  if (user?.refresh_token) {
    const client = new OidcClient(manager.settings, manager.metadataService);
    await client.revokeToken(user.refresh_token, "refresh_token").catch(() => {}); // not all can
  }
  if (!config.auth.cognito) return manager.signoutRedirect({ id_token_hint: user?.id_token });
  // Cognito takes parameters of its own.
  const back = new URLSearchParams({
    client_id: config.auth.clientId,
    logout_uri: `${location.origin}/`,
  });
  const endpoint = await manager.metadataService.getEndSessionEndpoint();
  location.assign(new URL(`?${back}`, endpoint));
}

function tokenOf(user: User): string {
  return config.auth.token === "id" ? (user.id_token ?? "") : user.access_token;
}

/** Renewed if need be, by one tab at a time: a refresh token may work only once. */
async function currentUser(refused?: string): Promise<User | null> {
  return await navigator.locks.request("token", async () => {
    const user = await manager.getUser();
    if (!user) return null;
    if ((user.expires_in ?? Infinity) > RENEW_SECONDS && tokenOf(user) !== refused) return user;
    if (!user.refresh_token) return null;
    return manager.signinSilent().catch((error) => {
      if (error instanceof TypeError || error instanceof ErrorTimeout) throw error; // no network
      return null;
    });
  });
}
