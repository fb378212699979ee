// Whether an object in a page is a proxy, without running a trap. It is sent as text, and is one expression.
// The language has no such test, but V8 gives a proxy that receives a call the type `Proxy` in stack traces.
(value) => {
  "use strict";
  const stack = function () {
    return new Error().stack;
  };
  const test = () => /^Error\n +at Proxy\./.test(stack.call(value));
  const { prepareStackTrace, stackTraceLimit } = Error;
  if (!prepareStackTrace && stackTraceLimit > 0) return test();
  try {
    Object.assign(Error, { stackTraceLimit: 1 }, prepareStackTrace && { prepareStackTrace: undefined });
    return test();
  } finally {
    Object.assign(Error, { stackTraceLimit }, prepareStackTrace && { prepareStackTrace });
  }
}
