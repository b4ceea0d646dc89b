export default ({ vars }) => [
  { role: "system", content: `You work at ${vars.shop}.` },
  { role: "user", content: `<<${vars.reply}>>` },
];
