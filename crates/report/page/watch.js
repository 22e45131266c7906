// The page of a watch fetches itself again, and is redrawn only if it has changed.
{
  const PAUSE_MS = 3000;
  const PATIENCE_MS = 10_000;
  let shown = document.getElementById("live")?.innerHTML;

  const refresh = async () => {
    const response = await fetch(location.pathname, { signal: AbortSignal.timeout(PATIENCE_MS) });
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    const live = page.getElementById("live");
    if (live === null) throw new Error("this is not the watch's page");
    if (live.innerHTML === shown) return;
    shown = live.innerHTML;
    document.title = page.title;
    document.getElementById("live")?.replaceWith(live);
  };

  const keepFresh = async () => {
    const isFresh = await refresh().then(() => true, () => false);
    document.getElementById("stale")?.toggleAttribute("hidden", isFresh);
    setTimeout(keepFresh, PAUSE_MS);
  };
  setTimeout(keepFresh, PAUSE_MS);
}
