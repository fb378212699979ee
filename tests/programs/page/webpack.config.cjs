module.exports = {
  mode: "development",
  entry: "./src/main.tsx",
  resolve: { extensions: [".tsx", ".ts", ".js"] },
  module: { rules: [{ test: /\.tsx?$/, loader: "esbuild-loader", options: { jsx: "automatic", target: "es2022" } }] },
};
