import { readFileSync } from "node:fs";
import { defineConfig, type Plugin } from "vite";

// Vite's list of licences leaves out what only a style sheet refers to.
const fontLicenses: Plugin = {
  name: "font-licenses",
  generateBundle() {
    for (const font of ["inter", "jetbrains-mono"]) {
      const source = readFileSync(`node_modules/@fontsource-variable/${font}/LICENSE`);
      this.emitFile({ type: "asset", fileName: `${font}-license.txt`, source });
    }
  },
};

// One script and one style sheet under fixed names: the server writes the page around them, and
// puts them inside a saved trace.
export default defineConfig({
  base: "./",
  plugins: [fontLicenses],
  build: {
    outDir: "../src/runtree/server/static",
    emptyOutDir: true,
    cssCodeSplit: false,
    modulePreload: false,
    reportCompressedSize: false,
    license: { fileName: "licenses.md" },
    rolldownOptions: {
      input: "src/main.tsx",
      output: { entryFileNames: "viewer.js", assetFileNames: "[name][extname]", codeSplitting: false },
    },
  },
});
