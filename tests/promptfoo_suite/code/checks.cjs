module.exports = (text, context) => text.toLowerCase() === context.vars.shop.toLowerCase();
module.exports.hasCapital = (text) => ({ pass: /[A-Z]/.test(text), score: 1, reason: "capitals" });
