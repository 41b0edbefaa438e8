import { chromium } from 'playwright-core';
import { launchChromiumWith } from '../../../support/chromium.js';

export const launchChromium = () => launchChromiumWith(chromium);
