import type { ComponentChildren } from "preact";
import { Icon } from "./Icon";

interface Props {
  href: string | null | undefined;
  children?: ComponentChildren;
  /** Show the whole address, and not only its host. */
  whole?: boolean;
}

/** The only way to link out of the app. It shows where it leads, whatever its label claims. */
export function OutsideLink({ href, children, whole }: Props) {
  const url = webAddress(href ?? "");
  if (!url) return <>{children}</>;
  const shown = whole ? url.href.replace(/^https:\/\/|\/$/g, "") : url.host;
  return (
    <a class="outside" href={url.href} title={url.href} target="_blank" rel="noopener noreferrer">
      {children && <bdi>{children}</bdi>}
      {children && " "}
      <bdi class="address">
        {shown}
        <Icon name="outside" />
      </bdi>
    </a>
  );
}

function webAddress(text: string): URL | null {
  try {
    const url = new URL(text);
    // In `https://bank.example@evil.example`, the part that a reader sees first is a user name.
    return /^https?:$/.test(url.protocol) && !url.username && !url.password ? url : null;
  } catch {
    return null;
  }
}
