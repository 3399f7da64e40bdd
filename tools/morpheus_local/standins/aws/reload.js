// [stand-in] Added to the page only under `morpheus dev`. It obeys the page's security policy.
const loaded = new URL(import.meta.url).searchParams.get("build");
const banner = document.createElement("pre");
banner.setAttribute("role", "alert");
banner.style.cssText =
  "position:fixed;inset:auto 0 0;z-index:99999;margin:0;padding:1em;max-height:50vh;" +
  "overflow:auto;background:#400;color:#fff";

async function look() {
  const { build, problem } = await (await fetch("/_dev/build")).json();
  if (build !== loaded) return location.reload();
  if (banner.textContent !== problem) banner.textContent = problem;
  if (!problem) banner.remove();
  else if (!banner.isConnected) document.documentElement.append(banner);
}

for (;;) {
  await new Promise((resume) => setTimeout(resume, 250));
  await look().catch(() => {}); // the stage has stopped, and may start again
}
