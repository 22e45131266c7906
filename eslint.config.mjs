import js from "@eslint/js";
import globals from "globals";

export default [
  { ignores: ["target/", "dist/"] },
  js.configs.recommended,
  { files: ["**/*.mjs"], languageOptions: { globals: { ...globals.node, ...globals.browser } } },
  {
    // These files are joined into one script. tsc checks the names that they share.
    files: ["crates/report/page/*.js"],
    languageOptions: { sourceType: "script" },
    rules: { "no-undef": "off", "no-unused-vars": ["error", { vars: "local" }] },
  },
];
