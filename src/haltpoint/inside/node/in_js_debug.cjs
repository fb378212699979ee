// Runs in js-debug's own process, and keeps it from running the program's code to describe a value.
// js-debug 1.112 sends a function that calls `toString` and `util.inspect.custom`, and reads every getter. It does so
// for the `this` of each frame too, which no setting turns off. With no text from it, V8's own preview is used.
"use strict";
const { stringify } = JSON;

JSON.stringify = function (message, ...rest) {
  const isDescribing =
    message?.method === "Runtime.callFunctionOn" &&
    message.params?.functionDeclaration?.includes("<<default preview>>");
  if (!isDescribing) return stringify(message, ...rest);
  return stringify(
    { ...message, params: { ...message.params, functionDeclaration: "function () {}" } },
    ...rest,
  );
};

// js-debug builds the program's variables from its own.
const own = process.env.NODE_OPTIONS.replace(/^--require ("[^"]*in_js_debug\.cjs") ?/, "");
if (own) process.env.NODE_OPTIONS = own;
else delete process.env.NODE_OPTIONS;
