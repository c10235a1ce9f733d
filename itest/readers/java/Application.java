package example;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.annotation.JsonTypeInfo;
import com.fasterxml.jackson.core.JsonProcessingException;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.SerializationFeature;
import java.io.PrintStream;
import java.math.BigDecimal;
import java.time.Instant;
import java.time.LocalDateTime;
import java.time.ZoneId;
import java.util.Date;
import java.util.Map;

/** Writes one value for each way to set Jackson up, or reads lines of "setup value". */
public class Application {
  static final ZoneId ZONE = ZoneId.of("Asia/Shanghai");

  public static class Shop<T> {
    public long id;
    public String name;
    public BigDecimal avgPrice;
    public T updateTime;
  }

  public static class Box<T, S extends Shop<T>> {
    public T expireTime;
    public S data;
  }

  public static class DateShop extends Shop<Date> {}
  public static class DateBox extends Box<Date, DateShop> {}
  public static class LocalShop extends Shop<LocalDateTime> {}
  public static class LocalBox extends Box<LocalDateTime, LocalShop> {}

  static ObjectMapper mapper(boolean numbers) {
    return LocalTimes.register(new ObjectMapper()).configure(SerializationFeature.WRITE_DATES_AS_TIMESTAMPS, numbers);
  }

  static ObjectMapper typed(JsonTypeInfo.As style) {
    ObjectMapper mapper = mapper(true);
    return mapper.activateDefaultTyping(mapper.getPolymorphicTypeValidator(), ObjectMapper.DefaultTyping.NON_FINAL, style);
  }

  static final Map<String, ObjectMapper> SETUPS = Map.of(
      "date-millis", mapper(true),
      "date-text", mapper(false),
      "date-wrapper-array", typed(JsonTypeInfo.As.WRAPPER_ARRAY),
      "local-array", mapper(true),
      "local-text", mapper(false),
      "local-class", typed(JsonTypeInfo.As.PROPERTY));

  static <T, S extends Shop<T>> Box<T, S> fill(Box<T, S> box, S shop, T time) {
    shop.name = "tea";
    shop.avgPrice = BigDecimal.TEN;
    shop.updateTime = time;
    box.expireTime = time;
    box.data = shop;
    return box;
  }

  static Box<?, ?> sample(String setup) {
    Instant time = Instant.parse("2100-01-01T00:00:00.123456789Z");
    return setup.startsWith("date")
        ? fill(new DateBox(), new DateShop(), Date.from(time))
        : fill(new LocalBox(), new LocalShop(), LocalDateTime.ofInstant(time, ZONE));
  }

  static long millis(Object time) {
    return time instanceof Date date ? date.getTime() : ((LocalDateTime) time).atZone(ZONE).toInstant().toEpochMilli();
  }

  static String read(String setup, String value) {
    try {
      Box<?, ?> box = SETUPS.get(setup).readValue(value, sample(setup).getClass());
      Shop<?> shop = box.data;
      return millis(box.expireTime) + " "
          + (shop == null ? "null" : shop.id + " " + shop.name + " " + shop.avgPrice + " " + millis(shop.updateTime));
    } catch (JsonProcessingException e) {
      return e.getClass().getSimpleName();
    }
  }

  public static void main(String[] args) throws Exception {
    PrintStream out = new PrintStream(System.out, true, UTF_8);
    if (args[0].equals("write")) {
      for (String setup : SETUPS.keySet()) {
        out.println(setup + " " + SETUPS.get(setup).writeValueAsString(sample(setup)));
      }
      return;
    }
    for (String line : new String(System.in.readAllBytes(), UTF_8).split("\n")) {
      String[] parts = line.split(" ", 2);
      out.println(read(parts[0], parts[1]));
    }
  }
}
