// A button beside each list of hosts and each command, which copies it.

for (const code of document.querySelectorAll("code.copy")) {
  const copier = Object.assign(document.createElement("button"), { type: "button", className: "copier", textContent: "Copy" });
  copier.onclick = async () => {
    // A page that is served without TLS has no clipboard to write to. The text is then at least selected.
    getSelection()?.selectAllChildren(code);
    const isCopied = await navigator.clipboard?.writeText(code.textContent ?? "").then(() => true, () => false);
    copier.textContent = isCopied ? "Copied" : "Press Ctrl+C";
    setTimeout(() => (copier.textContent = "Copy"), 2000);
  };
  code.after(copier);
}
