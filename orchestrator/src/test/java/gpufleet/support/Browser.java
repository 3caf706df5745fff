package gpufleet.support;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Base64;
import java.util.List;
import java.util.Map;
import org.openqa.selenium.By;
import org.openqa.selenium.WebElement;
import org.openqa.selenium.chrome.ChromeDriver;
import org.openqa.selenium.chrome.ChromeDriverService;
import org.openqa.selenium.chrome.ChromeOptions;
import org.openqa.selenium.interactions.Actions;

/** Headless Chromium. Its screenshots go to target/screenshots. */
public final class Browser implements AutoCloseable {
    public final ChromeDriver driver;

    public Browser(Sandbox box) {
        ChromeOptions options = new ChromeOptions()
                .setBinary(Programs.require("chromium").toFile())
                .addArguments(
                        "--headless",
                        "--no-sandbox",
                        "--disable-gpu",
                        "--hide-scrollbars",
                        "--window-size=1280,1000",
                        "--user-data-dir=" + box.root.resolve("browser"))
                // Nothing that it would fetch for itself can be found.
                .addArguments("--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND");
        options.setCapability("goog:loggingPrefs", Map.of("browser", "ALL"));
        driver = new ChromeDriver(
                new ChromeDriverService.Builder()
                        .usingDriverExecutable(Programs.require("chromedriver").toFile())
                        .build(),
                options);
    }

    public Browser open(Path page) {
        driver.get(page.toUri().toString());
        return this;
    }

    public WebElement find(String selector) {
        return driver.findElement(By.cssSelector(selector));
    }

    public String text(String selector) {
        return find(selector).getText();
    }

    public List<String> texts(String selector) {
        return driver.findElements(By.cssSelector(selector)).stream()
                .map(WebElement::getText)
                .toList();
    }

    public void press(CharSequence... keys) {
        new Actions(driver).sendKeys(keys).perform();
    }

    public void scheme(String name) {
        driver.executeCdpCommand(
                "Emulation.setEmulatedMedia",
                Map.of("features", List.of(Map.of("name", "prefers-color-scheme", "value", name))));
    }

    public void screenshot(String name) throws IOException {
        Map<String, Object> whole = Map.of(
                "x",
                0,
                "y",
                0,
                "width",
                1280,
                "height",
                driver.executeScript("return document.documentElement.scrollHeight"),
                "scale",
                1);
        Object png = driver.executeCdpCommand(
                        "Page.captureScreenshot", Map.of("captureBeyondViewport", true, "clip", whole))
                .get("data");
        Files.write(
                Files.createDirectories(Path.of("target/screenshots")).resolve(name + ".png"),
                Base64.getDecoder().decode((String) png));
    }

    /** The lowest WCAG contrast of any text against what lies behind it. */
    public double leastContrast() {
        return ((Number) driver.executeScript("""
                const light = colour => colour.match(/[\\d.]+/g).slice(0, 3).map(part => part / 255)
                  .map(part => part <= 0.04045 ? part / 12.92 : ((part + 0.055) / 1.055) ** 2.4)
                  .reduce((sum, part, i) => sum + part * [0.2126, 0.7152, 0.0722][i], 0.05);
                const behind = element => { const colour = getComputedStyle(element).backgroundColor; return colour.endsWith(', 0)') ? behind(element.parentElement) : colour; };
                return Math.min(...[...document.querySelectorAll('header *, nav *, main *')].filter(element => element.firstChild?.nodeType === 3).map(element => {
                  const ratio = light(getComputedStyle(element).color) / light(behind(element));
                  return Math.max(ratio, 1 / ratio);
                }));
                """)).doubleValue();
    }

    /** A script's error, or anything that the page's policy had to block, fails the test. */
    @Override
    public void close() {
        try {
            assertThat(driver.manage().logs().get("browser").getAll()).isEmpty();
        } finally {
            driver.quit();
        }
    }
}
