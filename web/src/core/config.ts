// What the deployment tells the page. The same files serve every stage.

interface Config {
  endpoint: string;
  runtimeArn: string;
  qualifier: string;
  version: string;
  notice: string;
  auth: {
    issuer: string;
    discoveryUrl: string;
    clientId: string;
    scope: string;
    token: "id" | "access";
    cognito: boolean;
  };
}

export let config: Config;

export async function loadConfig(): Promise<void> {
  config = await (await fetch("/config.json")).json();
}
