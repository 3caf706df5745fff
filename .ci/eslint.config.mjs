import js from '@eslint/js';
import globals from 'globals';

export default [
  js.configs.recommended,
  {
    // A page's scripts are joined into one, so they use each other's names. tsc checks those.
    languageOptions: { globals: globals.browser, sourceType: 'script' },
    rules: { 'no-undef': 'off', 'no-unused-vars': ['error', { vars: 'local' }] },
  },
];
