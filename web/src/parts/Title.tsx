import { useEffect, useRef } from "preact/hooks";

/** A screen's heading. It takes the focus, unless that is in use, so that Tab starts from here. */
export function Title({ text, tab = text }: { text: string; tab?: string }) {
  const heading = useRef<HTMLHeadingElement>(null);
  useEffect(() => {
    document.title = `${tab} · Morpheus`;
    if (!document.activeElement?.closest("main")) heading.current?.focus({ preventScroll: true });
  }, [tab]);
  return (
    <h1 ref={heading} tabIndex={-1}>
      {text}
    </h1>
  );
}
