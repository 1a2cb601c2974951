#!/bin/sh
# Class data sharing: one archive for the runtime, and one on top of it for the compiler.
java -Xshare:dump >/dev/null
mkdir -p /usr/local/share/hutch
cd /tmp || exit
cat >Hello.java <<'END'
import java.util.*;
import java.util.stream.*;

public class Hello {
    static <T extends Comparable<T>> T largest(List<T> items) { return Collections.max(items); }

    public static void main(String[] args) throws Exception {
        Map<String, Integer> lengths = new HashMap<>();
        for (String word : Arrays.asList("a", "bc")) lengths.put(word, word.length());
        List<Integer> doubled = lengths.values().stream().map(n -> n * 2).collect(Collectors.toList());
        try (Scanner input = new Scanner(System.in)) {
            switch (args.length) { case 0: System.out.println("largest: " + largest(doubled)); break; default: throw new Error(); }
        }
    }
}
END
javac -J-XX:+UseSerialGC -J-XX:ArchiveClassesAtExit=/usr/local/share/hutch/javac.jsa -proc:none -encoding UTF-8 Hello.java
chmod 644 /usr/local/share/hutch/javac.jsa
