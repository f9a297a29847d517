import { defineConfig } from "vite";

// One script and one style sheet under fixed names: the server writes the page around them, and
// puts them inside a saved trace.
export default defineConfig({
  base: "./",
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
