// Reads the dates of many ordinary mails, and of a damaged one.
const moment = require("moment");

moment.suppressDeprecationWarnings = true;
const dates = Array.from({ length: 10000 }, (_, day) => new Date(day * 864e5).toUTCString());
dates.push("(".repeat(50000));
console.log("done", dates.filter((date) => moment(date).isValid()).length);
