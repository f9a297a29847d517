/** The element that holds the trace, in a page that was saved as a file. */
export const savedData = document.getElementById("runtree-saved");

/** Where the viewer is mounted, with a closing slash. The script is served from `assets/{version}/` under it. */
export const root = new URL(savedData ? location.href : import.meta.url.replace(/assets\/[^/]+\/[^/]+$/, ""));
